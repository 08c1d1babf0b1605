package com.mindspore.internal;

import com.mindspore.TensorStateException;
import java.util.Deque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;

/**
 * Calls Python. {@link Calls#TENSOR_RESHAPE} means {@code reshape} in {@code mstensor/java/_calls/tensor.py}.
 * Tests and benchmarks may also name any function in full, as {@code "module:function"}.
 *
 * <pre>
 * Java argument                      Python                  Java result
 * null, Boolean, String              None, bool, str         the same
 * Byte to Long, BigInteger           int                     Long, or BigInteger if need be
 * Float, Double                      float                   Double
 * MSTensor                           Tensor                  MSTensor, in the thread's TensorScope
 * primitive array, NestedArray       flat ndarray            primitive array
 * Buffer (what remains of it)        flat ndarray            primitive array
 * Collection, Object[]; Map          tuple (or list); dict   List; Map
 * Handle                             any object; Opaque(it)  Handle
 * Callback                           callable
 * </pre>
 *
 * <p>Arrays are copied once, large ones outside the GIL, and Python owns those it is given. A Python exception
 * becomes an {@link com.mindspore.MSTensorException}. A call runs wholly on one operating system thread, but two
 * calls of one virtual thread may not, so Python must keep nothing per thread between calls.
 */
public final class Bridge {
    /** The Python function that gives every other one its number. */
    private static final int LOOK_UP = 0;
    private static final Map<String, Integer> FUNCTIONS = new ConcurrentHashMap<>();
    /** Pooled rather than per thread, so that short-lived and virtual threads cost nothing. */
    private static final Deque<Mailbox> IDLE = new ConcurrentLinkedDeque<>();
    /** One more idle mailbox, which is quicker to reach. */
    private static final AtomicReference<Mailbox> LATEST = new AtomicReference<>();
    private static final AtomicInteger MAILBOXES = new AtomicInteger();
    private static volatile boolean closed;

    private Bridge() {
    }

    /** Calls a function and returns its result, as the type that the caller expects. */
    @SuppressWarnings("unchecked")
    public static <T> T call(String function, Object... arguments) {
        Host.start();
        return (T) invoke(function, null, arguments, false);
    }

    /**
     * As {@link #call}, for long work. It throws {@link com.mindspore.CancelledException} if the thread is interrupted
     * or its deadline passes, before the call or during it. The interrupt flag stays set.
     */
    @SuppressWarnings("unchecked")
    public static <T> T callInterruptibly(String function, Object... arguments) {
        Host.start();
        return (T) invoke(function, null, arguments, true);
    }

    /** Wraps a shape or a list of axes, so that it arrives as a tuple and not as an ndarray. Null stays null. */
    public static Object tuple(int[] values) {
        return values == null ? null : new Encoder.Tuple(values);
    }

    /** An array result must exactly fill {@code destination}, an array or what remains of a buffer, if given. */
    static Object invoke(String function, Object destination, Object[] arguments, boolean interruptibly) {
        Mailbox idle = takeIdle();
        Mailbox mailbox = idle == null ? newMailbox() : idle;
        try {
            checkOpen();
            Integer number = FUNCTIONS.get(function);
            if (number == null) {
                number = ((Long) mailbox.call(LOOK_UP, null, new Object[] {function}, false)).intValue();
                FUNCTIONS.put(function, number);
            }
            return mailbox.call(number, destination, arguments, interruptibly);
        } finally {
            if (!LATEST.compareAndSet(null, mailbox)) {
                IDLE.addFirst(mailbox);
            }
        }
    }

    /** Refuses further calls, and gives those under way ten seconds to end. */
    static void close() {
        closed = true;
        for (int millisecond = 0; millisecond < 10_000 && MAILBOXES.get() > 0; millisecond++) {
            while (takeIdle() != null) {
                MAILBOXES.decrementAndGet();
            }
            LockSupport.parkNanos(1_000_000);
        }
    }

    private static Mailbox takeIdle() {
        Mailbox latest = LATEST.getAndSet(null);
        return latest != null ? latest : IDLE.pollFirst();
    }

    private static Mailbox newMailbox() {
        MAILBOXES.incrementAndGet();
        try {
            checkOpen();
            return new Mailbox();
        } catch (RuntimeException | Error e) {
            MAILBOXES.decrementAndGet();
            throw e;
        }
    }

    private static void checkOpen() {
        if (closed) {
            throw new TensorStateException("expected a running Python, but it is exiting");
        }
    }
}
