// "Stops MODE": a JVM that stops or blocks in a known way. It prints what it has measured itself.
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.ReentrantLock;

public class Stops {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static Object[] live;

    static void collect() {
        live = new Object[1500000];
        for (int i = 0; i < live.length; i++)
            live[i] = new int[4];
        System.gc();
        long count = 0, ms = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            count += collector.getCollectionCount();
            ms += collector.getCollectionTime();
        }
        System.out.println("collections " + count + " ms " + ms);
    }

    static void collectAgain(int times) {
        collect();
        for (int i = 0; i < times; i++)
            System.gc();
    }

    static void dump(int depth) {
        if (depth > 0)
            dump(depth - 1);
        for (int i = 0; depth == 0 && i < 400; i++)
            Thread.getAllStackTraces();
    }

    static void enterMonitor() {
        synchronized (monitor) { // line: monitor
            live = null;
        }
    }

    static void takeLock() {
        lock.lock(); // line: lock
        lock.unlock();
    }

    static void block() throws InterruptedException {
        Thread[] threads = {new Thread(Stops::enterMonitor), new Thread(Stops::takeLock)};
        lock.lock();
        synchronized (monitor) {
            for (Thread thread : threads)
                thread.start();
            Thread.sleep(500);
        }
        lock.unlock();
        Thread.sleep(1000); // the end of a wait is named only if the JVM outlives it
    }

    public static void main(String[] arguments) throws InterruptedException {
        switch (arguments[0]) {
            case "collect" -> collect();
            case "again" -> collectAgain(Integer.parseInt(arguments[1]));
            case "dump" -> dump(900);
            default -> block();
        }
    }
}
