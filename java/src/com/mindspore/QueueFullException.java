package com.mindspore;

/** A {@link ModelParallelRunner} has as many calls waiting as it allows. The same call can work later. */
public class QueueFullException extends TensorStateException {
    private static final long serialVersionUID = 1L;

    /**
     * Makes an exception.
     *
     * @param message what went wrong
     */
    public QueueFullException(String message) {
        super(message);
    }
}
