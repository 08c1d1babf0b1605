package com.mindspore;

import java.util.List;

/** The several tensors that one op gives. Closing this frees them all. */
public abstract class Results implements AutoCloseable {
    private final List<MSTensor> parts;

    Results(List<MSTensor> parts) {
        this.parts = parts;
    }

    MSTensor part(int position) {
        return parts.get(position);
    }

    @Override
    public void close() {
        parts.forEach(MSTensor::free);
    }
}
