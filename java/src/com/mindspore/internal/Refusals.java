package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.util.function.Supplier;
import java.util.logging.Level;
import java.util.logging.Logger;

/** One class's way to refuse as MindSpore Lite does: log the cause, and answer false, null or an empty list. */
public final class Refusals {
    private final String source;

    public Refusals(Class<?> source) {
        this.source = source.getName();
    }

    /** Logs the cause and returns false. */
    public boolean refuse(String method, String cause) {
        Logger.getLogger(source).logp(Level.SEVERE, source, method, cause);
        return false;
    }

    /** Logs that settings for MindSpore Lite's own kernels change nothing here. */
    public void ignore(String method, Object settings) {
        Logger.getLogger(source).logp(Level.WARNING, source, method,
            "these settings are for MindSpore Lite's own runtime, and change nothing here: " + settings);
    }

    /** Returns what the action gives or, if it is refused, logs the cause and returns {@code refusal}. */
    public <T> T attempt(String method, T refusal, Supplier<T> action) {
        Host.start(); // A missing engine is no bad input, and is thrown.
        try {
            return action.get();
        } catch (MSTensorException e) {
            refuse(method, e.getMessage());
            return refusal;
        }
    }
}
