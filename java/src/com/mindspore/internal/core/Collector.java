package com.mindspore.internal.core;

import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/**
 * Gets forgotten tensors collected in time. The garbage collector sees a few bytes where Python holds megabytes,
 * so, as the JDK does for direct buffers, this asks for a collection when the held bytes pass a limit. The limit is
 * twice what survived, and only forgotten tensors bring it down, so a tidy program is asked once per doubling.
 */
public final class Collector {
    private static final long LEAST_LIMIT = 256L << 20;
    private static final String REMEDY = " Close tensors, or make them inside a TensorScope. "
        + "-Dmstensor.collect=false turns off these collections and this warning.";

    private final boolean asks = !"false".equalsIgnoreCase(System.getProperty("mstensor.collect"));
    private final Cleaner cleaner = Cleaner.create();
    private final AtomicLong held = new AtomicLong();
    private final AtomicLong limit = new AtomicLong(LEAST_LIMIT);
    private final AtomicBoolean warned = new AtomicBoolean();
    private final LongConsumer release;
    private boolean closed;

    Collector(LongConsumer release) {
        this.release = release;
    }

    BooleanSupplier watch(Object owner, long id, long bytes) {
        Watch watch = new Watch(this, id, bytes);
        long total = held.addAndGet(bytes);
        long most = limit.get();
        if (asks && total > most && limit.compareAndSet(most, 2 * total)) {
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
        limit.updateAndGet(most -> Math.min(most, Math.max(LEAST_LIMIT, Math.max(2 * total, most - 2 * watch.bytes))));
        if (watch.origin != null) {
            warnOnce("Tensors that were never freed have made mstensor ask for a full garbage collection. One was made "
                + "at " + watch.origin + ".");
        }
    }

    /** Waits for a release under way, and makes no more. */
    synchronized void close() {
        closed = true;
    }

    private void collect(Watch trigger, long total) {
        trigger.origin = caller();
        WeakReference<Object> canary = new WeakReference<>(new Object());
        System.gc();
        if (canary.get() != null) {
            warnOnce("Tensors hold " + (total >> 20) + " MiB outside the heap, and this JVM ignores System.gc(), so "
                + "those that are never freed will pile up. The latest was made at " + trigger.origin + ".");
        }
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
