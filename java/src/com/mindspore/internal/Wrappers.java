package com.mindspore.internal;

import com.mindspore.MSTensor;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;

/** Goes between a tensor and its handle, without either showing in the tensor's public API. */
final class Wrappers {
    private static final Constructor<MSTensor> CONSTRUCTOR;
    private static final Field HANDLE;

    static {
        try {
            CONSTRUCTOR = MSTensor.class.getDeclaredConstructor(Handle.class);
            HANDLE = MSTensor.class.getDeclaredField("handle");
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
        CONSTRUCTOR.setAccessible(true);
        HANDLE.setAccessible(true);
    }

    private Wrappers() {
    }

    static MSTensor wrap(Handle handle) {
        try {
            return CONSTRUCTOR.newInstance(handle);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    static Handle handleOf(MSTensor tensor) {
        try {
            return tensor == null ? Handle.NONE : (Handle) HANDLE.get(tensor);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
