package com.mindspore;

/** The host or the device has no room, or the memory limit is reached. The call can work once memory is freed. */
public class TensorMemoryException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception with no cause.
     *
     * @param message what went wrong
     */
    public TensorMemoryException(String message) {
        super(message);
    }

    /**
     * Makes an exception with a cause.
     *
     * @param message what went wrong
     * @param cause the underlying failure
     */
    public TensorMemoryException(String message, Throwable cause) {
        super(message, cause);
    }
}
