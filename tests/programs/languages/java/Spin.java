/** Is busy for a moment, in any version of Java. */
public class Spin {
    public static void main(String[] words) {
        long sum = 1;
        for (int i = 0; i < 200_000_000; i++)
            sum = sum * 31 + (sum >> 7);
        System.out.println(sum);
    }
}
