package com.mindspore.internal;

import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;

/**
 * The {@link Local} tensors, for {@code stats()} to count and {@code new MSTensor(ptr)} to find. Nothing watches for
 * their collection: each list drops what has ended or gone whenever it fills up.
 */
final class LocalTensors {
    private static final LocalTensors[] STRIPES = new LocalTensors[64];
    private static final int LEAST_ROOM = 64;
    private static final Map<Long, Entry> NUMBERED = new ConcurrentHashMap<>();
    private static final AtomicLong NEXT_ID = new AtomicLong(Bridge.<Long>call(Calls.HOST_RESERVE_HANDLES));
    /** The tensors, their bytes on cpu, and their bytes on gpu. */
    private static final long[] TOTALS = new long[3];
    /** Python must see only the JDK's classes, and this is one. Python holds it weakly. */
    private static final Callable<long[]> COUNTER = Executors.callable(LocalTensors::count, TOTALS);

    static {
        Host.engine().countWith(new WeakReference<>(COUNTER));
    }

    private Entry[] entries = new Entry[LEAST_ROOM];
    private int size;

    private LocalTensors() {
    }

    /** Makes sure that Python asks this class before it counts tensors. Initialising the class does that. */
    static void start() {
    }

    static Entry add(Handle handle, Metadata metadata) {
        int index = (int) Thread.currentThread().getId() & (STRIPES.length - 1);
        LocalTensors stripe = STRIPES[index];
        Entry entry = new Entry(handle, metadata);
        (stripe == null ? newStripe(index) : stripe).append(entry);
        return entry;
    }

    /** Returns the local tensor with this id, or null. */
    static Handle find(long id) {
        Entry entry = NUMBERED.get(id);
        return entry == null ? null : entry.get();
    }

    /** Made by the first thread to use it, so that two threads' stripes do not share a cache line. */
    private static synchronized LocalTensors newStripe(int index) {
        if (STRIPES[index] == null) {
            STRIPES[index] = new LocalTensors();
        }
        return STRIPES[index];
    }

    private static void count() {
        Handle.finishFreeing();
        long[] totals = new long[3];
        synchronized (LocalTensors.class) {
            for (LocalTensors stripe : STRIPES) {
                if (stripe != null) {
                    stripe.addTo(totals);
                }
            }
            System.arraycopy(totals, 0, TOTALS, 0, TOTALS.length);
        }
    }

    private synchronized void append(Entry entry) {
        if (size == entries.length) {
            prune();
        }
        entries[size++] = entry;
    }

    private synchronized void addTo(long[] totals) {
        prune();
        totals[0] += size;
        for (int i = 0; i < size; i++) {
            totals[entries[i].isOnCpu ? 1 : 2] += entries[i].bytes;
        }
    }

    private void prune() {
        int kept = 0;
        for (int i = 0; i < size; i++) {
            Entry entry = entries[i];
            if (!entry.ended && entry.get() != null) {
                entries[kept++] = entry;
            } else {
                entry.end();
            }
        }
        // A young array also spares the collector's barrier for old objects.
        entries = Arrays.copyOf(entries, Math.max(LEAST_ROOM, 2 * kept));
        Arrays.fill(entries, kept, entries.length, null);
        size = kept;
    }

    /** One tensor. Its lock guards all changes but those after it has gone. */
    static final class Entry extends WeakReference<Handle> {
        private final long bytes;
        private final boolean isOnCpu;
        private volatile long id;
        private boolean ended;

        Entry(Handle handle, Metadata metadata) {
            super(handle);
            bytes = metadata.bytes;
            isOnCpu = Metadata.CPU.equals(metadata.device);
        }

        /** Returns 0 until {@link #number} is called. */
        long id() {
            return id;
        }

        void number() {
            if (id == 0 && !ended) {
                long next = NEXT_ID.getAndIncrement();
                NUMBERED.put(next, this);
                id = next;
            }
        }

        void end() {
            ended = true;
            if (id != 0) {
                NUMBERED.remove(id);
            }
        }
    }
}
