/** All its time is in short loops, which are inlined and keep no safepoint: 3 to 1. */
public class Hidden {
    static long heavy(long x) {
        for (int i = 0; i < 90; i++)
            x = x * 6364136223846793005L ^ x >>> 29;
        return x;
    }

    static long light(long x) {
        for (int i = 0; i < 30; i++)
            x = x * 1442695040888963407L ^ x >>> 31;
        return x;
    }

    static long both(long x) {
        return light(heavy(x));
    }

    public static void main(String[] words) {
        long x = 1;
        for (int i = 0; i < 4_000_000; i++)
            x = both(x);
        System.out.println(x);
    }
}
