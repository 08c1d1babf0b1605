package com.mindspore;

import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
class ThreadsTest {
    @ParameterizedTest
    @ValueSource(ints = {100, 100_000})
    void aReadIsOneWholeValueOrEmpty(int count) throws Exception {
        MSTensor shared = floats(new float[count]);
        List<Callable<Void>> workers = new ArrayList<>();
        for (int id = 1; id <= 8; id++) {
            float[] mine = new float[count];
            Arrays.fill(mine, id);
            boolean frees = id == 8;
            workers.add(() -> {
                for (int round = 0; round < 40; round++) {
                    shared.setData(mine);
                    float[] seen = shared.getFloatData();
                    float[] whole = new float[seen.length == 0 ? 0 : count];
                    Arrays.fill(whole, seen.length == 0 ? 0 : seen[0]);
                    assertArrayEquals(whole, seen);
                    assertTrue(seen.length == 0 ? shared.getMSTensorPtr() == 0 : seen[0] != 0);
                }
                if (frees) {
                    shared.free();
                }
                return null;
            });
        }
        ExecutorService pool = Executors.newFixedThreadPool(workers.size());
        for (Future<Void> worker : pool.invokeAll(workers)) {
            worker.get();
        }
        pool.shutdown();
    }

    @Test
    void aThreadKeepsOnePythonStateAndGivesItBack() throws InterruptedException {
        long before = threadStates();
        for (int i = 0; i < 200; i++) {
            Thread thread = new Thread(() -> floats(1).free());
            thread.start();
            thread.join();
        }
        // A state goes just after its thread can be joined.
        for (int wait = 0; wait < 500 && threadStates() > before + 2; wait++) {
            Thread.sleep(10);
        }
        assertTrue(threadStates() <= before + 2);
    }

    @Test
    void anInterruptedThreadWorksAndStaysInterrupted() {
        Thread.currentThread().interrupt();
        float[] values = floats(1, 2).getFloatData();
        assertTrue(Thread.interrupted());
        assertArrayEquals(new float[] {1, 2}, values);
    }

    private static long threadStates() {
        return Bridge.call("bridge_probes:thread_states");
    }
}
