package com.mindspore.internal;

import com.mindspore.CancelledException;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** One of a thread's deadlines, and the checks and waits that heed those and the thread's interrupt flag. */
public final class Cancellation {
    private static final ThreadLocal<Cancellation> LATEST = new ThreadLocal<>();
    /** Over a century, and far enough from overflow. */
    private static final long LONGEST = Long.MAX_VALUE / 2;

    /** In nanoseconds. */
    final long allowed;
    private final long end;
    private Cancellation earlier = latest();
    private volatile boolean closed;

    private Cancellation(long nanoseconds) {
        allowed = nanoseconds;
        end = System.nanoTime() + nanoseconds;
    }

    /** Gives the current thread a deadline. */
    public static Cancellation after(Duration time) {
        Cancellation made = new Cancellation(Math.max(0, Math.min(LONGEST, TimeUnit.NANOSECONDS.convert(time))));
        LATEST.set(made);
        return made;
    }

    public void close() {
        closed = true;
        latest();
    }

    /** Throws if the thread is interrupted or out of time. Returns its earliest deadline, or null. */
    static Cancellation check() {
        if (Thread.currentThread().isInterrupted()) {
            throw interrupted();
        }
        Cancellation earliest = null;
        for (Cancellation each = latest(); each != null; each = each.earlier) {
            if (each.end - System.nanoTime() <= 0) {
                String seconds = BigDecimal.valueOf(each.allowed, 9).stripTrailingZeros().toPlainString();
                throw new CancelledException("expected the work to end within " + seconds
                    + " seconds, but that time passed before this call could start", true, null);
            }
            earliest = earliest == null || each.end - earliest.end < 0 ? each : earliest;
            each.earlier = firstOpen(each.earlier);
        }
        return earliest;
    }

    /** Returns the nanoseconds that are left, and at least 1. */
    long left() {
        return Math.max(1, end - System.nanoTime());
    }

    /** Takes a permit, unless the thread is interrupted or its deadline passes first. */
    public static void acquire(Semaphore permits) {
        try {
            Cancellation deadline;
            do {
                deadline = check();
            } while (!permits.tryAcquire(deadline == null ? LONGEST : deadline.left(), TimeUnit.NANOSECONDS));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw interrupted();
        }
    }

    private static CancelledException interrupted() {
        return new CancelledException("the call was cancelled, because its thread was interrupted", false, null);
    }

    private static Cancellation latest() {
        Cancellation known = LATEST.get();
        Cancellation open = firstOpen(known);
        if (open != known) {
            LATEST.set(open);
        }
        return open;
    }

    private static Cancellation firstOpen(Cancellation from) {
        Cancellation each = from;
        while (each != null && each.closed) {
            each = each.earlier;
        }
        return each;
    }
}
