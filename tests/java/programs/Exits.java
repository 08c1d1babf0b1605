import com.mindspore.Format;
import com.mindspore.MSTensor;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;

/** Ends in the way that its argument names, with threads at work and a slow shutdown hook that uses a tensor. */
public final class Exits {
    public static void main(String[] arguments) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(Exits::hook));
        CountDownLatch working = new CountDownLatch(4);
        for (int i = 0; i < 4; i++) {
            Thread worker = new Thread(() -> work(working));
            worker.setDaemon(true);
            worker.start();
        }
        working.await();
        if (arguments[0].equals("exit")) {
            System.exit(7);
        } else if (arguments[0].equals("throw")) {
            throw new IllegalStateException("from main");
        } else if (arguments[0].equals("terminate")) {
            terminateSelf();
            Thread.sleep(60_000);
        }
    }

    private static void terminateSelf() throws InterruptedException {
        try {
            new ProcessBuilder("sh", "-c", "kill -TERM $PPID").start().waitFor();
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Every shape is new, so that a GPU driver is kept busy to the last moment. */
    private static void work(CountDownLatch working) {
        for (int round = 1; true; round++) {
            try (MSTensor image = MSTensor.createTensor("work", new float[1][3][200][200 + round % 100]);
                MSTensor converted = image.convertLayout(Format.NHWC)) {
                converted.getFloatData();
            }
            if (round == 1) {
                working.countDown();
            }
        }
    }

    private static void hook() {
        try {
            Thread.sleep(100);
            System.out.println("hook read " + MSTensor.createTensor("late", 42).getIntData()[0]);
        } catch (InterruptedException e) {
            System.out.println("hook was interrupted");
        }
    }
}
