package com.mindspore.vision;

import com.mindspore.MSTensor;
import java.util.List;

/** Pictures as a model's input, and where each lies in it. */
public final class Batch implements AutoCloseable {
    private final MSTensor tensor;
    private final List<Letterbox> letterboxes;

    Batch(MSTensor tensor, List<Letterbox> letterboxes) {
        this.tensor = tensor;
        this.letterboxes = letterboxes;
    }

    /** {@return the tensor} Under the default recipe it is RGB, with floats from 0 to 1 or uint8 from 0 to 255. */
    public MSTensor tensor() {
        return tensor;
    }

    /** {@return one letterbox for each picture, for {@link Vision#decode}} They outlive {@link #close}. */
    public List<Letterbox> letterboxes() {
        return letterboxes;
    }

    /** Frees the tensor. */
    @Override
    public void close() {
        tensor.free();
    }
}
