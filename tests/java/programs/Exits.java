import com.mindspore.GraphMode;
import com.mindspore.MSTensor;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import java.io.IOException;
import java.util.Random;
import java.util.concurrent.CountDownLatch;

/** Ends in the way that its argument names, with threads at work and a slow shutdown hook that uses a tensor. */
@SuppressWarnings("try")
public final class Exits {
    public static void main(String[] arguments) throws InterruptedException, IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(Exits::hook));
        startWorkers();
        if (arguments[0].equals("exit")) {
            System.exit(7);
        } else if (arguments[0].equals("throw")) {
            throw new IllegalStateException("from main");
        } else if (!arguments[0].equals("return")) {
            new ProcessBuilder("sh", "-c", "kill -s \"$0\" $PPID", arguments[0]).start();
            Thread.sleep(60_000);
        }
    }

    /** Returns when each worker has had a result. */
    public static void startWorkers() throws InterruptedException {
        CountDownLatch working = new CountDownLatch(3);
        for (int i = 0; i < 3; i++) {
            Random random = new Random(i);
            Thread worker = new Thread(() -> {
                computeSomethingNew(random);
                working.countDown();
                while (true) {
                    computeSomethingNew(random);
                }
            });
            worker.setDaemon(true);
            worker.start();
        }
        working.await();
    }

    /** Each graph is a new kernel, so that a driver is compiling or running one to the last moment. */
    private static void computeSomethingNew(Random random) {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor value = MSTensor.createTensor("work", new float[100_000]);
            try (GraphMode mode = Tensors.graphMode()) {
                for (int step = 0; step < 8; step++) {
                    value = random.nextBoolean() ? value.abs() : value.square();
                }
            }
            value.evaluate().getFloatData();
        }
    }

    private static void hook() {
        try {
            Thread.sleep(100);
            System.out.println("hook read " + MSTensor.createTensor("late", -42).abs().getIntData()[0]);
        } catch (InterruptedException e) {
            System.out.println("hook was interrupted");
        }
    }
}
