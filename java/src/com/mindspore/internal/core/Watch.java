package com.mindspore.internal.core;

import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;

/** The part of a hold that outlives its forgotten owner. */
public final class Watch implements Runnable, BooleanSupplier {
    final long id;
    final long bytes;
    /** Where the owner was made, if it set off a collection. It is text, since a stack trace keeps its classes. */
    String origin;
    Cleaner.Cleanable cleanable;

    private final Collector collector;
    private final AtomicBoolean held = new AtomicBoolean(true);

    Watch(Collector collector, long id, long bytes) {
        this.collector = collector;
        this.id = id;
        this.bytes = bytes;
    }

    /** Run when the owner has been collected. */
    @Override
    public void run() {
        if (held.getAndSet(false)) {
            collector.forgotten(this);
        }
    }

    /** Stops watching. Returns whether the hold is now the caller's to end, which is so at most once. */
    @Override
    public boolean getAsBoolean() {
        if (!held.getAndSet(false)) {
            return false;
        }
        cleanable.clean();
        collector.released(this);
        return true;
    }
}
