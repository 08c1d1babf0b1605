package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Copies in pieces, with a second core's help where the copy is large. The caller works from the front and the
 * helper from the back, so each tends to keep its part in its own cache, and a helper that never comes costs nothing.
 */
final class Pieces implements Runnable {
    private static final int PIECE_BYTES = 256 << 10;
    private static final int LEAST_SHARED_PIECES = 8;
    private static final int SPINS = 2000;
    private static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final AtomicInteger COPYING = new AtomicInteger();
    private static final long CROWDED_NANOS = 20_000_000;
    /** It has no queue, where a task would keep its arrays alive. The host's common pool has one, and may be busy. */
    private static final Executor HELPERS = new ThreadPoolExecutor(0, CORES, 5, TimeUnit.SECONDS,
        new SynchronousQueue<>(), body -> Host.engine().thread("mstensor-copy", body),
        new ThreadPoolExecutor.DiscardPolicy());

    private static volatile long crowdedAt = System.nanoTime() - CROWDED_NANOS;

    private final Copier copier;
    private final int count;
    private final int step;
    private final int pieces;
    private final AtomicInteger unclaimed;
    private final AtomicInteger unfinished;
    private volatile Throwable failure;

    /** Copies one range of elements. */
    interface Copier {
        void copy(int first, int length);
    }

    private Pieces(Copier copier, int count, int step) {
        this.copier = copier;
        this.count = count;
        this.step = step;
        pieces = (count - 1) / step + 1;
        unclaimed = new AtomicInteger(pieces);
        unfinished = new AtomicInteger(pieces);
    }

    /** Returns only when no thread is copying any more, so the memory may then go. */
    static void copy(int count, int width, Copier copier) {
        int step = PIECE_BYTES / width;
        if (count / step < LEAST_SHARED_PIECES) {
            copier.copy(0, count);
            return;
        }
        // Threads that copied side by side a moment ago are only between two copies, and their cores are not free.
        long now = System.nanoTime();
        if (COPYING.incrementAndGet() * 2 > CORES) {
            crowdedAt = now;
        }
        try {
            if (now - crowdedAt < CROWDED_NANOS) {
                copier.copy(0, count);
            } else {
                new Pieces(copier, count, step).share();
            }
        } finally {
            COPYING.decrementAndGet();
        }
    }

    /** The helper's part. */
    @Override
    public void run() {
        work(pieces - 1, -1);
    }

    private void share() {
        try {
            HELPERS.execute(this);
        } catch (OutOfMemoryError e) {
            // No thread could start, so this one does all the work.
        }
        work(0, 1);
        awaitHelper();
        if (failure != null) {
            throw new MSTensorException("could not copy: " + failure, failure);
        }
    }

    private void awaitHelper() {
        for (int waits = 0; unfinished.get() > 0; waits++) {
            if (waits < SPINS) {
                Thread.onSpinWait();
            } else {
                Thread.yield();
            }
        }
    }

    private void work(int firstPiece, int direction) {
        for (int piece = firstPiece; unclaimed.getAndDecrement() > 0; piece += direction) {
            try {
                copier.copy(piece * step, Math.min(step, count - piece * step));
            } catch (RuntimeException | Error e) {
                failure = e;
            }
            unfinished.decrementAndGet();
        }
    }
}
