// "Stalls SECONDS": as tests/bench/stalls.c, under 20 frames.
public class Stalls {
    static double lostPercent(int depth, double seconds) {
        if (depth > 0)
            return lostPercent(depth - 1, seconds);
        long last = System.nanoTime(), lost = 0;
        for (long end = last + (long) (1e9 * seconds), now; last < end; last = now) {
            now = System.nanoTime();
            lost += now - last > 2000 ? now - last : 0;
        }
        return lost / seconds / 1e7;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 500; i++)
            lostPercent(20, 0.001);
        double lost = lostPercent(20, Double.parseDouble(arguments[0]));
        System.out.printf(java.util.Locale.ROOT, "lost %.4f%n", lost);
    }
}
