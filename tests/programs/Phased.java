// A stand-in for JMH, with its forks, the names of its loops and its result file. The first part of each warm-up is in
// prepare. With SLOW=1, an operation of the first benchmark also calls culprit.
package bench.jmh_generated;

import java.nio.file.Files;
import java.nio.file.Path;

class Phased_stir_jmhTest {
    static double stir_avgt_jmhStub(long ns, boolean isCold, boolean isSlow) {
        long start = System.nanoTime(), ops = 0;
        for (; System.nanoTime() - start < ns; ops++) Phased.stir(isCold, isSlow);
        return (double) (System.nanoTime() - start) / ops;
    }
}

public class Phased {
    static volatile long sink;

    static void prepare() { for (int i = 0; i < 20000; i++) sink++; }
    static void steady() { for (int i = 0; i < 20000; i++) sink++; }
    static void culprit() { for (int i = 0; i < 60000; i++) sink++; }

    static void stir(boolean isCold, boolean isSlow) {
        if (isCold) prepare();
        steady();
        if (isSlow) culprit();
    }

    static String fork(String part) throws Exception {
        Process fork = new ProcessBuilder(ProcessHandle.current().info().command().get(), "-XX:-Inline", "-cp", ".",
                Phased.class.getName(), part).start();
        String score = new String(fork.getInputStream().readAllBytes());
        fork.waitFor();
        return """
                {"benchmark": "bench.Phased.stir", "mode": "avgt", "params": {"part": "%s"}, "warmupIterations": 1,
                 "warmupTime": "200 ms", "measurementTime": "300 ms",
                 "primaryMetric": {"scoreUnit": "ns/op", "rawData": [[%s]]}}""".formatted(part, score);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) {
            Files.writeString(Path.of("out"), "[" + fork("first") + "," + fork("second") + "]");
            return;
        }
        boolean isSlow = arguments[0].equals("first") && System.getenv("SLOW").equals("1");
        Phased_stir_jmhTest.stir_avgt_jmhStub(300_000_000, true, isSlow);
        Phased_stir_jmhTest.stir_avgt_jmhStub(100_000_000, false, isSlow);
        System.out.print(Phased_stir_jmhTest.stir_avgt_jmhStub(300_000_000, false, isSlow));
    }
}
