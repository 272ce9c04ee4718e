// Measures as JMH does: in a JVM that it forks, after a warm-up. Truth: the fork spends its first 2 s in warmUp and
// the next 1.5 s in crunch.
public class Forker {
    static volatile long sink;

    static long warmUp(long state) {
        for (int i = 0; i < 20000; i++)
            state = state * 31 + (state >>> 7);
        return state;
    }

    static long crunch(long state) {
        for (int i = 0; i < 20000; i++)
            state = state * 33 + (state >>> 9);
        return state;
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 1) {
            String java = System.getProperty("java.home") + "/bin/java";
            String measureFrom = Long.toString(Long.parseLong(arguments[0]) + 2000);
            Process fork = new ProcessBuilder(java, "-XX:-Inline", "-cp", System.getProperty("java.class.path"),
                                              "Forker", "fork", measureFrom).inheritIO().start();
            System.out.println("fork " + fork.pid());
            System.exit(fork.waitFor());
        }
        long measureFrom = Long.parseLong(arguments[1]);
        while (System.currentTimeMillis() < measureFrom)
            sink = warmUp(sink + 1);
        for (long end = System.currentTimeMillis() + 1500; System.currentTimeMillis() < end;)
            sink = crunch(sink + 1);
    }
}
