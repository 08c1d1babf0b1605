package com.mindspore;

/** A file is missing or unreadable, or it is not a model that can run here. */
public class ModelFileException extends MSTensorException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception with no cause.
     *
     * @param message what went wrong
     */
    public ModelFileException(String message) {
        super(message);
    }

    /**
     * Makes an exception with a cause.
     *
     * @param message what went wrong
     * @param cause the underlying failure
     */
    public ModelFileException(String message, Throwable cause) {
        super(message, cause);
    }
}
