package com.mindspore;

/**
 * Work was stopped because its thread was interrupted or its deadline passed. The thread's interrupt flag stays as it
 * was, and the model or function can be used again.
 */
public class CancelledException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /** Whether a deadline was the cause. */
    private final boolean timeout;

    /**
     * Makes an exception.
     *
     * @param message what was stopped
     * @param timeout true for a deadline, and false for an interrupt
     * @param cause where Python was at that moment, or null
     */
    public CancelledException(String message, boolean timeout, Throwable cause) {
        super(message, cause);
        this.timeout = timeout;
    }

    /**
     * Tells a deadline from an interrupt.
     *
     * @return true if a {@link Deadline} or a model's timeout passed
     */
    public boolean isTimeout() {
        return timeout;
    }
}
