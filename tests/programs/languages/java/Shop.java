package com.shop;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongSupplier;
import java.util.zip.CRC32;

/**
 * Shop SCENE MILLISECONDS: plays one scene for that much CPU time.
 *
 * The tests hold each frame against this text: its line must have a call of the next frame's method.
 * So no two callees of a method share a name, unless the line has the same call for both.
 */
public class Shop {
    static volatile long sink;
    static final int[] prices = new int[1 << 14];

    public static void main(String[] words) throws Throwable {
        long end = cpuTime() + Long.parseLong(words[1]) * 1_000_000;
        if (words[0].equals("jni"))
            System.load(words[2]);
        if (words[0].equals("virtual"))
            carry(Integer.parseInt(words[1]));
        for (int round = 0; !words[0].equals("virtual") && cpuTime() < end; round++) {
            play(words[0], round);
            if (round == 40)
                System.out.println("warm");
        }
    }

    static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void play(String scene, int round) throws Throwable {
        switch (scene) {
            case "shares" -> serve();
            case "calls" -> visitAll();
            case "stubs" -> useStubs(round);
            case "jni" -> callOut();
            case "deopt" -> trade();
            case "unloading" -> plugIn(round);
            case "deep" -> descend(5000);
            case "waits" -> doze();
            case "medley" -> { visitAll(); visitAll(); useStubs(round); }
            default -> throw new IllegalArgumentException(scene);
        }
    }

    // shares: 50, 30 and 20 in a hundred.

    static void serve() {
        for (int i = 0; i < 4; i++) {
            sink += checkout();
            sink += browse();
            sink += search();
        }
    }

    static long checkout() {
        return Cart.total(prices, 10_000);
    }

    static long browse() {
        return Cart.total(prices, 6_000);
    }

    static long search() {
        return Cart.total(prices, 4_000);
    }

    // calls: nearly all the time goes to prologues, epilogues and dispatch.

    interface Priced {
        long price(long n);
    }

    static class Item implements Priced {
        long weight(long n) { return step(n) + 1; }
        public long price(long n) { return step(n) + 2; }
    }

    static class Book extends Item {
        long weight(long n) { return step(n) + 3; }
        public long price(long n) { return step(n) + 4; }
    }

    static class Lamp extends Item {
        long weight(long n) { return step(n) + 5; }
        public long price(long n) { return step(n) + 6; }
    }

    static final Item[] items = {new Item(), new Book(), new Lamp()};
    static final Priced[] priced = {new Item(), new Book(), new Lamp()};

    static long step(long n) {
        return n * 3;
    }

    static long visit(int i, long a, long b, long c, long d, long e, long f, long g) {
        long sum = items[i % 3].weight(a + g);
        return sum + priced[i % 3].price(b + c + d + e + f);
    }

    static void visitAll() {
        long sum = 0;
        for (int i = 0; i < 5000; i++)
            sum += visit(i, sum, 1, 2, 3, 4, 5, 6);
        sink = sum;
    }

    // stubs: the time goes to code that the JVM wrote for itself.

    static final byte[] from = new byte[1 << 16], to = new byte[1 << 16];
    static MethodHandle handle;
    static Object kept;

    static void useStubs(int round) throws Throwable {
        handle = MethodHandles.lookup().findStatic(Shop.class, "viaHandle", MethodType.methodType(long.class));
        for (int i = 0; i < 20; i++) {
            copy();
            checksum();
            compute(round + i);
            allocate();
            recover();
            sink += (long) handle.invokeExact();
            LongSupplier supplier = () -> viaLambda();
            sink += supplier.getAsLong();
        }
    }

    static void copy() {
        System.arraycopy(from, 0, to, 0, from.length);
    }

    static void checksum() {
        new CRC32().update(from, 0, 30_000);
    }

    static void compute(double x) {
        for (int i = 0; i < 40; i++)
            sink += Math.sin(x + i) + Math.pow(x, 1.1 + i) + System.nanoTime();
    }

    static synchronized void allocate() {
        for (int i = 0; i < 5; i++)
            kept = new Object[3][40];
    }

    static void recover() {
        try {
            fail(3);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static void fail(int depth) {
        if (depth > 0)
            fail(depth - 1);
        throw new IllegalStateException();
    }

    static long viaHandle() {
        return Cart.total(prices, 1000);
    }

    static long viaLambda() {
        return Cart.total(prices, 1000);
    }

    // jni: in C, in Java that C has called, and in the kernel.

    static native long pack();

    static void callOut() {
        sink += pack();
    }

    static long calledBack() {
        return Cart.total(prices, prices.length);
    }

    // deopt: compiled callers are made invalid while their callee goes on running.

    static final MutableCallSite rate = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle currentRate = rate.dynamicInvoker();
    static int trades;

    static void trade() throws Throwable {
        for (int i = 0; i < 1000; i++)
            sink += quote();
    }

    static long quote() throws Throwable {
        return convert() + 1;
    }

    static long convert() throws Throwable {
        int before = (int) currentRate.invokeExact();
        return settle(++trades % 20_000 == 0 ? 1 : 0) + before;
    }

    static long settle(int changes) {
        long sum = 0;
        for (int i = 0; i < changes; i++)
            sum += afterChange();
        return sum;
    }

    static long afterChange() {
        long sum = 0;
        rate.setTarget(MethodHandles.constant(int.class, trades));
        for (int i = 0; i < 500; i++)
            sum += Cart.total(prices, prices.length);
        return sum;
    }

    // unloading: classes of one shape take each other's place. PluginN is called only by viaN.

    static class Loader extends ClassLoader {
        LongSupplier make(int number) throws Exception {
            byte[] bytes = Shop.class.getResourceAsStream("PluginX.class").readAllBytes();
            bytes = new String(bytes, StandardCharsets.ISO_8859_1).replace("PluginX", "Plugin" + number)
                .getBytes(StandardCharsets.ISO_8859_1);
            var maker = defineClass(null, bytes, 0, bytes.length).getDeclaredConstructor();
            maker.setAccessible(true);
            return (LongSupplier) maker.newInstance();
        }
    }

    static void plugIn(int round) throws Exception {
        int number = round % 3, calls = round % 7 == 0 ? 40_000 : round % 2 == 0 ? 3_000 : 150;
        switch (number) {
            case 0 -> via0(new Loader().make(number), calls);
            case 1 -> via1(new Loader().make(number), calls);
            default -> via2(new Loader().make(number), calls);
        }
        System.gc();
    }

    static void via0(LongSupplier plugin, int calls) { while (calls-- > 0) sink += plugin.getAsLong(); }
    static void via1(LongSupplier plugin, int calls) { while (calls-- > 0) sink += plugin.getAsLong(); }
    static void via2(LongSupplier plugin, int calls) { while (calls-- > 0) sink += plugin.getAsLong(); }

    // deep

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        for (int i = 0; depth == 0 && i < 200; i++)
            sink += Cart.total(prices, prices.length);
    }

    // waits

    static void doze() throws InterruptedException {
        Thread.sleep(2);
        sink += Cart.total(prices, prices.length);
    }

    // virtual: from JDK 21.

    static void carry(int rounds) throws Exception {
        var pool = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        pool.submit(() -> errand(rounds)).get();
    }

    static void errand(int rounds) {
        for (int i = 0; i < rounds * 20; i++)
            fetch(5);
    }

    static void fetch(int depth) {
        if (depth > 0)
            fetch(depth - 1);
        else
            Thread.yield();
        sink += Cart.total(prices, 4000);
    }
}

class PluginX implements LongSupplier {
    public long getAsLong() {
        long sum = 1;
        for (int i = 0; i < 1000; i++)
            sum = sum * 31 + (sum >> 7);
        return sum;
    }
}
