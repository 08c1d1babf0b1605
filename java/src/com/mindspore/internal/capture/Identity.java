package com.mindspore.internal.capture;

import java.lang.ref.WeakReference;

/** Equal for the very same object, which it does not keep alive. */
final class Identity extends WeakReference<Object> {
    private final int hash;

    Identity(Object target) {
        super(target);
        hash = System.identityHashCode(target);
    }

    @Override
    public boolean equals(Object other) {
        return this == other || other instanceof Identity && get() != null && get() == ((Identity) other).get();
    }

    @Override
    public int hashCode() {
        return hash;
    }
}
