package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Callback;
import com.mindspore.internal.Cancellation;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

@SuppressWarnings("try")
class CancellationTest {
    @AfterEach
    void clearTheFlag() {
        Thread.interrupted();
    }

    @Test
    void cancellingAFutureStopsItsCallAndLeavesTheFlagSet() throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor();
        CountDownLatch started = new CountDownLatch(1);
        CompletableFuture<Boolean> flagged = new CompletableFuture<>();
        Future<?> call = pool.submit(() -> {
            CancelledException thrown = assertThrows(CancelledException.class, () -> work(started::countDown));
            flagged.complete(!thrown.isTimeout() && Thread.currentThread().isInterrupted());
        });
        started.await();
        call.cancel(true);
        assertTrue(flagged.get(20, TimeUnit.SECONDS));
        assertEquals(3L, pool.submit(() -> Bridge.<Long>callInterruptibly("operator:add", 1, 2)).get());
        pool.shutdown();
    }

    @Test
    void anInnerCallDoesNotMakeTheOuterOneDeaf() {
        assertThrows(CancelledException.class, () -> work(() -> {
            Bridge.callInterruptibly("operator:add", 1, 2);
            Thread.currentThread().interrupt();
        }));
    }

    @Test
    void anInterruptedThreadCanCleanUpButStartsNoLongWork() {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor x = Fixtures.floats(1, 2);
            Thread.currentThread().interrupt();
            assertThrows(CancelledException.class, x::evaluate);
            assertArrayEquals(new float[] {2, 4}, x.mul(2).getFloatData());
        }
        assertTrue(Thread.interrupted());
    }

    @Test
    void theEarliestDeadlineStopsACallAndEndsWithItsBlock() {
        try (Deadline early = Deadline.after(Duration.ofMillis(100));
             Deadline late = Deadline.after(Duration.ofSeconds(Long.MAX_VALUE))) {
            MSTensorException thrown = assertThrows(MSTensorException.class, () -> work(Thread::yield));
            assertTrue(assertInstanceOf(CancelledException.class, thrown).isTimeout());
            assertFalse(Thread.currentThread().isInterrupted());
            assertThrows(CancelledException.class, () -> Bridge.callInterruptibly("operator:add", 1, 2));
            early.close();
            assertEquals(3L, Bridge.<Long>callInterruptibly("operator:add", 1, 2));
        }
    }

    @Test
    void aWaitForAPermitHeedsBoth() {
        Semaphore none = new Semaphore(0);
        try (Deadline deadline = Deadline.after(Duration.ofMillis(20))) {
            assertTrue(assertThrows(CancelledException.class, () -> Cancellation.acquire(none)).isTimeout());
        }
        CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS).execute(Thread.currentThread()::interrupt);
        assertFalse(assertThrows(CancelledException.class, () -> Cancellation.acquire(none)).isTimeout());
        assertTrue(Thread.interrupted());
    }

    private static void work(Runnable started) {
        Bridge.callInterruptibly("bridge_probes:work_until_cancelled", (Callback) none -> {
            started.run();
            return null;
        });
    }
}
