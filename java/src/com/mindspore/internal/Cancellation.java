package com.mindspore.internal;

import com.mindspore.CancelledException;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** One of a thread's deadlines, and the checks and waits that heed those and the thread's interrupt flag. */
public final class Cancellation {
    private static final ThreadLocal<Cancellation> LATEST = new ThreadLocal<>();
    /** Over a century, and far enough from overflow. */
    private static final long LONGEST = Long.MAX_VALUE / 2;

    private final long end;
    private Cancellation earlier = latest();
    private volatile boolean closed;

    private Cancellation(long nanoseconds) {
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

    /** Throws if the thread is interrupted or out of time. Returns the nanoseconds left, or 0 if there is no limit. */
    public static long check() {
        if (Thread.currentThread().isInterrupted()) {
            throw interrupted();
        }
        long least = 0;
        for (Cancellation each = latest(); each != null; each = each.earlier) {
            long left = each.end - System.nanoTime();
            if (left <= 0) {
                throw new CancelledException("expected time for the call, but its deadline has passed", true, null);
            }
            least = least == 0 ? left : Math.min(least, left);
            each.earlier = firstOpen(each.earlier);
        }
        return least;
    }

    /** Takes a permit, unless the thread is interrupted or its deadline passes first. */
    public static void acquire(Semaphore permits) {
        try {
            long left;
            do {
                left = check();
            } while (!permits.tryAcquire(left == 0 ? LONGEST : left, TimeUnit.NANOSECONDS));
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
