package com.mindspore.internal;

import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Gets forgotten tensors collected in time. The garbage collector sees a few bytes where Python holds megabytes,
 * so, as the JDK does for direct buffers, this asks for a collection when the held bytes pass a limit. The limit is
 * twice what survived, and only forgotten tensors bring it down, so a tidy program is asked once per doubling.
 */
final class Reclaimer {
    private static final long LEAST_LIMIT = 256L << 20;
    private static final Cleaner CLEANER = Cleaner.create();
    private static final AtomicLong HELD = new AtomicLong();
    private static final AtomicLong LIMIT = new AtomicLong(LEAST_LIMIT);

    private Reclaimer() {
    }

    static Cleaner.Cleanable watch(Object handle, Runnable release, long bytes) {
        long held = HELD.addAndGet(bytes);
        long limit = LIMIT.get();
        if (held > limit && LIMIT.compareAndSet(limit, 2 * held)) {
            System.gc();
        }
        return CLEANER.register(handle, release);
    }

    static void released(long bytes) {
        HELD.addAndGet(-bytes);
    }

    static void collected(long bytes) {
        long held = HELD.addAndGet(-bytes);
        // It stops at twice what is held, so a host whose own collections keep up is never asked for more.
        LIMIT.updateAndGet(limit -> Math.min(limit, Math.max(LEAST_LIMIT, Math.max(2 * held, limit - 2 * bytes))));
    }
}
