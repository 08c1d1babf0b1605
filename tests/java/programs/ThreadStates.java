import com.mindspore.MSTensor;
import com.mindspore.internal.Bridge;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;

/** Prints how many Python thread states eight threads have between their calls, and how many they leave. */
public final class ThreadStates {
    public static void main(String[] arguments) throws InterruptedException {
        long before = count();
        Phaser step = new Phaser(9);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            threads.add(new Thread(() -> {
                MSTensor.createTensor("x", 1).abs().free();
                step.arriveAndAwaitAdvance();
                step.arriveAndAwaitAdvance();
            }));
        }
        threads.forEach(Thread::start);
        step.arriveAndAwaitAdvance();
        long during = count() - before;
        step.arriveAndAwaitAdvance();
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println(during + " while they live, " + (count() - before) + " after");
    }

    private static long count() {
        return Bridge.call("bridge_probes:thread_states");
    }
}
