// Spends its time in leaf and in the prologues and epilogues on the way there.
public class Chain {
    static long sink;

    static long leaf(int count) {
        long value = 1;
        for (int i = 0; i < count; i++)
            value = value * 3 + 1;
        return value;
    }

    static void middle() { sink += leaf(20); }

    static void outer() { middle(); sink++; }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000000; i++)
            outer();
    }
}
