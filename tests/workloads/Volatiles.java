// False sharing: two volatile fields of one object. Run as "java Volatiles SECONDS [pad]".
public class Volatiles {
    static class Pair {
        volatile long left, right;
    }

    static class Spacer extends Pair {
        long[] room = new long[64];
    }

    static class Flag {
        long a, b, c, d, e, f, g, h;
        volatile long stop;
        long i, j, k, l, m, n, o, p;
    }

    static final Flag flag = new Flag();

    static void countLeft(Pair pair) {
        while (flag.stop == 0)
            pair.left++;
    }

    static void countRight(Pair pair) {
        while (flag.stop == 0)
            pair.right++;
    }

    // An object's two fields may fall either side of a line's end, so the threads go through several in step.
    public static void main(String[] arguments) throws InterruptedException {
        boolean padded = arguments.length > 1 && arguments[1].equals("pad");
        int rounds = 4;
        for (int round = 0; round < rounds; round++) {
            Pair first = new Spacer(), second = padded ? new Spacer() : first;
            Thread[] threads = {new Thread(() -> countLeft(first)), new Thread(() -> countRight(second))};
            flag.stop = 0;
            for (Thread thread : threads)
                thread.start();
            Thread.sleep((long)(Double.parseDouble(arguments[0]) * 1000 / rounds));
            flag.stop = 1;
            for (Thread thread : threads)
                thread.join();
        }
    }
}
