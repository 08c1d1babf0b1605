package com.mindspore.internal;

import java.util.List;

/**
 * Java code that a bridge function receives as a Python callable. Python may call it only on the calling thread,
 * before the bridge function returns. What it throws passes through Python and out of {@link Bridge#call}.
 */
@FunctionalInterface
public interface Callback {
    /** Arguments and the result are converted as {@link Bridge} describes. */
    Object call(List<Object> arguments);
}
