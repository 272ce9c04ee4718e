// "Maps SECONDS": two threads fill hash maps, which keeps the compilers and the collector busy too.
import java.util.HashMap;
import java.util.Map;

public class Maps {
    static volatile int sink;

    static int fill() {
        Map<Integer, String> map = new HashMap<>();
        for (int i = 0; i < 1000; i++)
            map.put(i * 31, Integer.toString(i));
        return map.size();
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[0]));
        Runnable work = () -> {
            while (System.nanoTime() < end)
                sink = fill();
        };
        new Thread(work, "filler").start();
        work.run();
    }
}
