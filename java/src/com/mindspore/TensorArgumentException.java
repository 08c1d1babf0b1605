package com.mindspore;

/** An argument has the wrong shape, type, index or value. The same call will be refused again. */
public class TensorArgumentException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception with no cause.
     *
     * @param message what went wrong
     */
    public TensorArgumentException(String message) {
        super(message);
    }

    /**
     * Makes an exception with a cause.
     *
     * @param message what went wrong
     * @param cause the underlying failure
     */
    public TensorArgumentException(String message, Throwable cause) {
        super(message, cause);
    }
}
