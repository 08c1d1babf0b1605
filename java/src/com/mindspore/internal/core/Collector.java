package com.mindspore.internal.core;

import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/**
 * Gets forgotten tensors collected in time. The garbage collector sees a few bytes where Python holds megabytes,
 * so, as the JDK does for direct buffers, this asks for a collection when the held bytes pass a limit. The limit is
 * twice what survived, and only forgotten tensors bring it down, so a tidy program is asked once per doubling.
 * A host that disables {@code System.gc()} wants no such pauses, so there one is forced only from a gibibyte on.
 */
public final class Collector {
    private static final long LEAST_LIMIT = 256L << 20;
    private static final long LEAST_FORCED = 1L << 30;
    private static final int MOST_WAITS = 5000;
    private static final String REMEDY = " Close tensors, or make them inside a TensorScope. "
        + "-Dmstensor.collect=false turns off these collections and this warning.";

    private final boolean asks = !"false".equalsIgnoreCase(System.getProperty("mstensor.collect"));
    private final Cleaner cleaner;
    private Thread cleaning;
    private final AtomicLong held = new AtomicLong();
    private final AtomicLong limit;
    private final long memoryLimit;
    private volatile long leastLimit;
    private final AtomicBoolean warned = new AtomicBoolean();
    private final LongConsumer release;
    private boolean closed;

    /** {@code memoryLimit} is where Python refuses to allocate, so forgotten tensors must be found well before it. */
    Collector(Core core, LongConsumer release, long memoryLimit) {
        cleaner = Cleaner.create(work -> {
            cleaning = core.thread("mstensor-cleaner", work);
            return cleaning;
        });
        this.release = release;
        this.memoryLimit = memoryLimit;
        leastLimit = Math.min(LEAST_LIMIT, memoryLimit / 4);
        limit = new AtomicLong(leastLimit);
    }

    BooleanSupplier watch(Object owner, long id, long bytes) {
        Watch watch = new Watch(this, id, bytes);
        long total = held.addAndGet(bytes);
        long most = limit.get();
        if (asks && total > most && limit.compareAndSet(most, nextLimit(total))) {
            collect(watch, total);
        }
        watch.cleanable = cleaner.register(owner, watch);
        return watch;
    }

    void released(Watch watch) {
        held.addAndGet(-watch.bytes);
    }

    void forgotten(Watch watch) {
        synchronized (this) {
            if (closed) {
                return;
            }
            Interpreter.prepareThread();
            release.accept(watch.id);
        }
        long total = held.addAndGet(-watch.bytes);
        // It stops at twice what is held, so a host whose own collections keep up is never asked for more.
        long least = Math.max(leastLimit, nextLimit(total));
        limit.updateAndGet(most -> Math.min(most, Math.max(least, most - 2 * watch.bytes)));
        if (watch.origin != null) {
            warnOnce("Tensors that were never freed have made mstensor ask for a full garbage collection. One was made "
                + "at " + watch.origin + ".");
        }
    }

    /** Releases all that is forgotten now, since Python is about to refuse an allocation. */
    void collectAtLimit() {
        if (!asks || Thread.currentThread() == cleaning) {
            return;
        }
        AtomicBoolean cleaned = new AtomicBoolean();
        WeakReference<Object> canary = canary(cleaned);
        System.gc();
        if (canary.get() != null) {
            Interpreter.collectGarbage();
        }
        if (canary.get() == null) {
            awaitCleaner(cleaned);
        }
    }

    /** Waits for a release under way, and makes no more. */
    synchronized void close() {
        closed = true;
    }

    /** Twice as much, or halfway to the memory limit. */
    private long nextLimit(long total) {
        return total >= memoryLimit ? 2 * total : total + Math.min(total, (memoryLimit - total) / 2);
    }

    private void collect(Watch trigger, long total) {
        trigger.origin = caller();
        AtomicBoolean cleaned = new AtomicBoolean();
        WeakReference<Object> canary = canary(cleaned);
        System.gc();
        if (canary.get() != null) {
            leastLimit = Math.min(LEAST_FORCED, memoryLimit / 4);
            if (total < leastLimit) {
                trigger.origin = null;
                limit.set(leastLimit);
                return;
            }
            Interpreter.collectGarbage();
        }
        if (canary.get() == null) {
            // Near a limit, the next allocation needs what the cleaner is yet to release.
            if (total > memoryLimit / 2) {
                awaitCleaner(cleaned);
            }
        } else {
            warnOnce("Tensors hold " + (total >> 20) + " MiB outside the heap, and this JVM does not collect, so "
                + "those that are never freed will pile up. The latest was made at " + trigger.origin + ".");
        }
    }

    private void awaitCleaner(AtomicBoolean cleaned) {
        for (int wait = 0; wait < MOST_WAITS && !(cleaned.get() && isIdle()); wait++) {
            LockSupport.parkNanos(1_000_000);
        }
    }

    private WeakReference<Object> canary(AtomicBoolean cleaned) {
        Object garbage = new Object();
        cleaner.register(garbage, () -> cleaned.set(true));
        return new WeakReference<>(garbage);
    }

    private boolean isIdle() {
        return cleaning.getState() == Thread.State.WAITING || cleaning.getState() == Thread.State.TIMED_WAITING;
    }

    private void warnOnce(String finding) {
        if (!warned.getAndSet(true)) {
            System.getLogger("com.mindspore").log(System.Logger.Level.WARNING, finding + REMEDY);
        }
    }

    private static String caller() {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String module = String.valueOf(frame.getModuleName());
            if (!frame.getClassName().startsWith("com.mindspore.") && !module.equals("java.base")) {
                return frame.toString();
            }
        }
        return "an unknown place";
    }
}
