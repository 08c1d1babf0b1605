package com.mindspore.internal;

import java.util.function.Function;

/**
 * Goes between a tensor and its handle, without either showing in the tensor's public API. The tensor's class brings
 * the means as it is initialised, so nothing in this package depends on it.
 */
public final class Wrappers {
    private static volatile Function<Handle, Object> wrap;
    private static volatile Function<Object, Handle> unwrap = value -> null;

    private Wrappers() {
    }

    public static void register(Function<Handle, Object> wrapper, Function<Object, Handle> unwrapper) {
        unwrap = unwrapper;
        wrap = wrapper;
    }

    /** Returns a new {@code MSTensor}. */
    @SuppressWarnings("unchecked")
    public static <T> T wrap(Handle handle) {
        if (wrap == null) {
            try {
                Class.forName("com.mindspore.MSTensor");
            } catch (ClassNotFoundException e) {
                throw new IllegalStateException(e);
            }
        }
        return (T) wrap.apply(handle);
    }

    /** Returns the handle of an {@code MSTensor}, or null for anything else. */
    public static Handle handleOf(Object value) {
        return unwrap.apply(value);
    }
}
