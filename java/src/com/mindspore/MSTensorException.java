package com.mindspore;

/** An operation was refused, or the engine could not start. The message names the expected and the actual. */
public class MSTensorException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception with no cause.
     *
     * @param message what went wrong
     */
    public MSTensorException(String message) {
        super(message);
    }

    /**
     * Makes an exception with a cause.
     *
     * @param message what went wrong
     * @param cause the underlying failure
     */
    public MSTensorException(String message, Throwable cause) {
        super(message, cause);
    }
}
