package com.mindspore;

import com.mindspore.internal.Bridge;

/**
 * While this is open, the ops of its thread give results with a shape and a type but no value. Evaluating them then
 * fuses each run of elementwise ops into one kernel.
 *
 * <pre>{@code
 * try (GraphMode graph = Tensors.graphMode()) {
 *     return x.mul(2.0).add(y).relu().evaluate();
 * }
 * }</pre>
 */
public final class GraphMode implements AutoCloseable {
    /** Kept here, not in Python, because a virtual thread may run each call on another operating system thread. */
    private static final ThreadLocal<int[]> OPEN_COUNT = ThreadLocal.withInitial(() -> new int[1]);

    private final Thread thread = Thread.currentThread();
    private boolean closed;

    GraphMode() {
        OPEN_COUNT.get()[0]++;
    }

    /** Calls a Python function whose first argument is whether this thread is in graph mode. */
    static <T> T call(String function, Object... arguments) {
        return Bridge.call(function, withMode(arguments));
    }

    /** As {@link #call}, for long work that an interrupt or a deadline stops. */
    static <T> T callInterruptibly(String function, Object... arguments) {
        return Bridge.callInterruptibly(function, withMode(arguments));
    }

    private static Object[] withMode(Object[] arguments) {
        Object[] all = new Object[arguments.length + 1];
        all[0] = OPEN_COUNT.get()[0] > 0;
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        return all;
    }

    /** Leaves graph mode, unless the thread has opened it more than once. Closing again does nothing. */
    @Override
    public void close() {
        if (Thread.currentThread() != thread) {
            throw new TensorStateException("expected the thread that opened graph mode, " + thread + ", got "
                + Thread.currentThread());
        }
        if (!closed) {
            closed = true;
            OPEN_COUNT.get()[0]--;
        }
    }
}
