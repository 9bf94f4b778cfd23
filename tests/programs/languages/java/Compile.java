import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/** Runs the JDK's compiler under its Flight Recorder, and prints each sample: its time and stack. */
public class Compile {
    public static void main(String[] words) throws Exception {
        Path file = Path.of("flight.jfr");
        Instant.now(); // the first call is slow
        Instant origin = Instant.now().minusNanos(System.nanoTime());
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
            recording.start();
            for (int round = Integer.parseInt(words[0]); round > 0; round--)
                compile(Arrays.copyOfRange(words, 1, words.length));
            recording.dump(file);
        }
        StringBuilder text = new StringBuilder();
        for (var event : RecordingFile.readAllEvents(file)) {
            text.append(Duration.between(origin, event.getStartTime()).toNanos()).append(' ');
            for (var frame : event.getStackTrace().getFrames())
                text.append(frame.getMethod().getType().getName()).append('.')
                    .append(frame.getMethod().getName()).append(' ');
            text.append('\n');
        }
        System.out.print(text);
    }

    static void compile(String[] arguments) {
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) != 0)
            System.exit(1);
    }
}
