import com.mindspore.Format;
import com.mindspore.MSTensor;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicInteger;

/** Makes its first tensor in the awkward place that its argument names, and prints how many threads succeeded. */
public final class FirstUse {
    private static final AtomicInteger SUCCEEDED = new AtomicInteger();

    public static void main(String[] arguments) throws InterruptedException {
        switch (arguments[0]) {
            case "together":
                together(16, 0);
                break;
            case "small-stack":
                together(1, 160 << 10);
                break;
            case "interrupted":
                Thread.currentThread().interrupt();
                use();
                System.out.println(Thread.interrupted() ? SUCCEEDED : "lost the interrupt");
                break;
            case "hook":
                Runtime.getRuntime().addShutdownHook(new Thread(FirstUse::useAndReport));
                break;
            default:
                exitWhileJPypeStarts();
        }
    }

    private static void together(int count, long stackBytes) throws InterruptedException {
        Phaser gate = new Phaser(count);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            threads.add(new Thread(null, () -> {
                gate.arriveAndAwaitAdvance();
                use();
            }, "user", stackBytes));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println(SUCCEEDED);
    }

    private static void exitWhileJPypeStarts() throws InterruptedException {
        Thread starter = new Thread(() -> MSTensor.createTensor("first", 1));
        starter.setDaemon(true);
        starter.start();
        Runtime.getRuntime().addShutdownHook(new Thread(FirstUse::useAndReport));
        while (Thread.getAllStackTraces().keySet().stream().noneMatch(FirstUse::isJPypes)) {
            Thread.sleep(1);
        }
    }

    private static boolean isJPypes(Thread thread) {
        return thread.getName().equals("Python Reference Queue");
    }

    private static void useAndReport() {
        use();
        System.out.println(SUCCEEDED);
    }

    private static void use() {
        try (MSTensor image = MSTensor.createTensor("first", new int[][][][] {{{{1, 2}}, {{3, 4}}}})) {
            if (image.convertLayout(Format.NHWC).getIntData()[1] == 3) {
                SUCCEEDED.incrementAndGet();
            }
        }
    }
}
