import com.mindspore.Format;
import com.mindspore.GraphMode;
import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.internal.Bridge;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** Runs as many mixed operations as its argument says, on short-lived threads, and prints ten samples as JSON. */
@SuppressWarnings("try")
public final class Soak {
    private static final int SAMPLES = 10;
    private static final int THREADS_AT_ONCE = 4;
    private static final int OPERATIONS_PER_THREAD = 100;

    public static void main(String[] arguments) throws InterruptedException, IOException {
        long total = Long.parseLong(arguments[0]);
        Executor[] executors = {task -> new Thread(task).start(), virtualIfPossible()};
        long done = 0;
        for (int sample = 1; sample <= SAMPLES; sample++) {
            while (done < total * sample / SAMPLES) {
                CompletableFuture<?>[] tasks = new CompletableFuture<?>[THREADS_AT_ONCE];
                for (int i = 0; i < tasks.length; i++, done += OPERATIONS_PER_THREAD) {
                    Random random = new Random(done);
                    tasks[i] = CompletableFuture.runAsync(() -> work(random), executors[i % 2]);
                }
                CompletableFuture.allOf(tasks).join();
            }
            report(done);
        }
    }

    private static Executor virtualIfPossible() {
        try {
            return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        } catch (ReflectiveOperationException e) {
            return task -> new Thread(task).start();
        }
    }

    private static void work(Random random) {
        for (int done = 0; done < OPERATIONS_PER_THREAD; done += 5) {
            int side = random.nextInt(200) == 0 ? 768 : 1 + random.nextInt(12);
            float[] values = new float[side * side];
            int value = random.nextInt(9);
            Arrays.fill(values, value);
            // Each round is at least five operations: make, view, write, compute and read.
            MSTensor tensor = Tensors.zeros(values.length);
            MSTensor square = tensor.reshape(side, side);
            tensor.setData(values);
            if (random.nextBoolean()) {
                try (TensorScope scope = TensorScope.open()) {
                    compute(square, value, random);
                }
            } else {
                compute(square, value, random); // What this makes is forgotten.
            }
            if (random.nextInt(4) > 0) {
                tensor.free();
            }
        }
    }

    private static void compute(MSTensor square, int value, Random random) {
        int side = square.getShape()[0];
        switch (random.nextInt(7)) {
            case 0:
                check(square.add(1), value + 1);
                break;
            case 1:
                check(square.sum(0), value * side);
                break;
            case 2:
                check(square.matmul(Tensors.ones(side, 2)), value * side);
                break;
            case 3:
                check(square.reshape(1, side, 1, side).convertLayout(Format.NHWC), value);
                break;
            case 4:
                try (GraphMode mode = Tensors.graphMode()) {
                    check(square.mul(2).sub(1).abs().evaluate(), Math.abs(2 * value - 1));
                }
                break;
            case 5:
                check(Tensors.grad(x -> x.square().sum(), square), 2 * value);
                break;
            default:
                try {
                    throw new AssertionError("expected a refusal, got " + square.reshape(side + 1, side));
                } catch (MSTensorException expected) {
                    check(MSTensor.createTensor("copy", square.getFloatData()), value);
                }
        }
    }

    private static void check(MSTensor result, float expected) {
        float[] values = result.getFloatData();
        if (values[0] != expected || values[values.length - 1] != expected) {
            throw new AssertionError("expected " + expected + " throughout, got " + result);
        }
    }

    private static void report(long operations) throws InterruptedException, IOException {
        for (int wait = 0; wait < 50 && handles() + Tensors.stats().liveTensors() > 0; wait++) {
            System.gc();
            Thread.sleep(20 + 10 * wait);
        }
        System.out.printf("{\"operations\": %d, \"megabytes\": %d, \"tensors\": %d, \"handles\": %d, "
            + "\"descriptors\": %d, \"threads\": %d, \"dispatches\": %d, \"objects\": %d}%n", operations,
            ProcessStatus.of("VmRSS") >> 10, Tensors.stats().liveTensors(), handles(),
            new File("/proc/self/fd").list().length, ProcessStatus.of("Threads"), Tensors.stats().gpuDispatches(),
            Bridge.<Long>call("sys:getallocatedblocks"));
    }

    private static long handles() {
        return Bridge.call("mstensor.java._holds:objects.__len__");
    }
}
