package com.mindspore;

import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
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
        runAll(workers);
    }

    @Test
    void tensorsMayBeReplacedReshapedAndFreedUnderTheirReaders() throws Exception {
        AtomicReference<MSTensor> shared = new AtomicReference<>(floats(1));
        AtomicInteger wholeReads = new AtomicInteger();
        List<Callable<Void>> workers = new ArrayList<>();
        for (int id = 1; id <= 8; id++) {
            float[] mine = new float[id % 4 == 0 ? 600_000 : 60];
            Arrays.fill(mine, id);
            Random random = new Random(id);
            workers.add(() -> {
                for (int round = 0; round < 40; round++) {
                    float[] seen = disturbAndRead(shared, mine, random.nextInt(4));
                    if (seen.length > 0) {
                        float[] whole = new float[seen.length];
                        Arrays.fill(whole, Math.max(1, seen[0]));
                        assertArrayEquals(whole, seen);
                        wholeReads.incrementAndGet();
                    }
                }
                return null;
            });
        }
        runAll(workers);
        assertTrue(wholeReads.get() > 0);
    }

    @Test
    void anInterruptedThreadWorksAndStaysInterrupted() {
        Thread.currentThread().interrupt();
        float[] values = floats(1, 2).getFloatData();
        assertTrue(Thread.interrupted());
        assertArrayEquals(new float[] {1, 2}, values);
    }

    private static float[] disturbAndRead(AtomicReference<MSTensor> shared, float[] mine, int choice) {
        MSTensor tensor = shared.get();
        if (choice == 0) {
            shared.getAndSet(floats(mine)).free();
        } else if (choice == 1 && tensor.elementsNum() == mine.length) {
            tensor.setData(mine);
            tensor.setShape(new int[] {2, mine.length / 2});
        }
        try (MSTensor view = tensor.flatten(); MSTensor result = choice == 2 ? view.abs() : view) {
            return result.getFloatData();
        } catch (MSTensorException e) {
            assertTrue(e.getMessage().contains("freed"), e.getMessage());
            return new float[0];
        }
    }

    private static void runAll(List<Callable<Void>> workers) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(workers.size());
        for (Future<Void> worker : pool.invokeAll(workers)) {
            worker.get();
        }
        pool.shutdown();
    }
}
