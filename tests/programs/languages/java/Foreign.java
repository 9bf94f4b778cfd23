import java.lang.foreign.*;
import java.lang.invoke.*;

/** Sorts with the C library's qsort(), which calls back to compare. For JDK 22 and later. */
public class Foreign {
    static int compare(MemorySegment a, MemorySegment b) {
        return Integer.compare(a.get(ValueLayout.JAVA_INT, 0), b.get(ValueLayout.JAVA_INT, 0));
    }

    public static void main(String[] words) throws Throwable {
        Linker linker = Linker.nativeLinker();
        var toInt = ValueLayout.ADDRESS.withTargetLayout(ValueLayout.JAVA_INT);
        var comparing = FunctionDescriptor.of(ValueLayout.JAVA_INT, toInt, toInt);
        MemorySegment comparer = linker.upcallStub(
            MethodHandles.lookup().findStatic(Foreign.class, "compare", comparing.toMethodType()),
            comparing, Arena.global());
        MethodHandle qsort = linker.downcallHandle(
            linker.defaultLookup().findOrThrow("qsort"),
            FunctionDescriptor.ofVoid(ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG,
                                      ValueLayout.ADDRESS));
        MemorySegment numbers = Arena.global().allocate(ValueLayout.JAVA_INT, 1000);
        for (int round = 0; round < 2000; round++)
            qsort.invokeExact(numbers, 1000L, 4L, comparer);
    }
}
