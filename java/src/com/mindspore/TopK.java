package com.mindspore;

import java.util.List;

/** The best elements along an axis and their positions, from {@link MSTensor#topK}. Closing it frees both. */
public final class TopK implements AutoCloseable {
    private final List<MSTensor> parts;

    TopK(List<MSTensor> parts) {
        this.parts = parts;
    }

    /** Returns the elements, best first. */
    public MSTensor values() {
        return parts.get(0);
    }

    /** Returns their int64 positions. */
    public MSTensor indices() {
        return parts.get(1);
    }

    @Override
    public void close() {
        parts.forEach(MSTensor::free);
    }
}
