package com.mindspore;

/** A tensor, model or scope was used after its end or on the wrong thread, or its device is missing or lost. */
public class TensorStateException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception with no cause.
     *
     * @param message what went wrong
     */
    public TensorStateException(String message) {
        super(message);
    }

    /**
     * Makes an exception with a cause.
     *
     * @param message what went wrong
     * @param cause the underlying failure
     */
    public TensorStateException(String message, Throwable cause) {
        super(message, cause);
    }
}
