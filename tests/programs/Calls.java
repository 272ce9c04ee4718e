// "Calls SECONDS [PART...]": calls methods in all the ways that a JVM has. Truth: `work` calls only the methods NAME1,
// and each NAMEn calls only NAMEn+1, so a stack shows whether a frame is missing or has a wrong name. The parts are
// "unload", which also loads classes and has them unloaded, and "virtual", which works on virtual threads.
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongUnaryOperator;

public class Calls {
    static volatile long sink;
    static final long[] from = new long[512], to = new long[512];

    interface Shape { long dispatch2(long x); }
    static abstract class Base implements Shape { abstract long inherit2(long x); }
    static class A extends Base {
        public long dispatch2(long x) { return dispatch3(x) + 1; }
        long inherit2(long x) { return x + 1; }
    }
    static class B extends Base {
        public long dispatch2(long x) { return dispatch3(x) + 2; }
        long inherit2(long x) { return x * 3; }
    }
    static class C extends Base {
        public long dispatch2(long x) { return dispatch3(x) + 3; }
        long inherit2(long x) { return x ^ 5; }
    }
    static final Base[] shapes = {new A(), new B(), new C()};

    static long dispatch3(long x) { return x * 31 + (x >>> 7); }

    static long dispatch1(long x) {
        for (int i = 0; i < 3000; i++)
            x = ((Shape) shapes[i % 3]).dispatch2(x);
        return x;
    }

    static long inherit1(long x) {
        for (int i = 0; i < 3000; i++)
            x = shapes[i % 3].inherit2(x);
        return x;
    }

    static long raise3(long x) { throw new IllegalStateException(); }
    static long raise2(long x) { synchronized (shapes) { return raise3(x) + 1; } }

    static long raise1(long x) {
        for (int i = 0; i < 8; i++)
            try {
                x = raise2(x);
            } catch (IllegalStateException e) {
                x++;
            }
        return x;
    }

    static long copy2(long x) {
        System.arraycopy(from, 0, to, 1, 400 + (int) (x & 63));
        return Arrays.copyOf(to, 300).length + System.nanoTime() + (long) Math.log(x | 1) + new Object().hashCode();
    }

    static long copy1(long x) {
        for (int i = 0; i < 50; i++)
            x += copy2(x);
        return x;
    }

    static long loop3(long x) { return x ^ x << 13; }
    static long loop2(long x) { return loop3(x) ^ x >>> 7; } // line: loop2

    static long loop1(long x) {
        for (int i = 0; i < 10000; i++)
            x = loop2(x); // line: loop1
        return x;
    }

    // Each copy of these is compiled, meets a branch that it has never taken, and is unloaded.
    public static class Left implements LongUnaryOperator {
        long left3(long x, int i) { return i == 290000 ? x / 3 : x * 33 + (x >>> 9); }
        public long applyAsLong(long x) { return left2(x); }
        long left2(long x) {
            for (int i = 0; i < 300000; i++)
                x = left3(x, i);
            return x;
        }
    }

    public static class Other implements LongUnaryOperator {
        long right3(long x, int i) { return i == 290000 ? x / 3 : x * 33 + (x >>> 9); }
        public long applyAsLong(long x) { return right2(x); }
        long right2(long x) {
            for (int i = 0; i < 300000; i++)
                x = right3(x, i);
            return x;
        }
    }

    static LongUnaryOperator load(String name) throws Exception {
        byte[] bytes = Calls.class.getResourceAsStream("Calls$" + name + ".class").readAllBytes();
        Class<?> copy = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        return (LongUnaryOperator) copy.getConstructor().newInstance();
    }

    static long left1(long x) throws Exception { return load("Left").applyAsLong(x); }
    static long right1(long x) throws Exception { return load("Other").applyAsLong(x); }
    static void pause2() { Thread.yield(); }
    static void pause1() { pause2(); }

    static void work(long end, List<String> parts) {
        boolean unloads = parts.contains("unload"), yields = parts.contains("virtual");
        try {
            for (long round = 1; System.nanoTime() < end; round++) {
                sink = dispatch1(sink) + inherit1(sink) + raise1(sink) + copy1(sink) + loop1(sink);
                if (yields)
                    pause1();
                if (unloads && round % 100 == 0)
                    sink = round % 300 == 0 ? left1(sink) : right1(sink);
                if (unloads && round % 2000 == 0)
                    System.gc();
            }
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0]));
        List<String> parts = Arrays.asList(arguments);
        System.err.println("working");
        Runnable task = () -> work(end, parts);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 3 && parts.contains("virtual"); i++)
            threads.add((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task));
        if (threads.isEmpty())
            task.run();
        for (Thread thread : threads)
            thread.join();
    }
}
