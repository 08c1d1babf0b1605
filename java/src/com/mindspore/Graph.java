package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Refusals;
import java.util.concurrent.atomic.AtomicReference;

/** A model file from which any number of {@link Model}s can be built, as in MindSpore Lite. */
public class Graph {
    private static final Refusals REFUSALS = new Refusals(Graph.class);

    private final AtomicReference<Handle> handle = new AtomicReference<>();

    /** Makes a graph that is yet to be loaded. */
    public Graph() {
    }

    /**
     * Opens a {@code .ms} training graph, or a {@code .ms}, {@code .mindir} or ONNX file for inference.
     *
     * @param file its path. If that lacks {@code .ms} and a file with that ending exists, that file is opened.
     * @return whether that worked. If not, the cause is logged.
     */
    public boolean load(String file) {
        return REFUSALS.attempt("load", false, () -> {
            replaceWith(Bridge.call(Calls.LITE_TRAINING_GRAPH, Arguments.required(file, "a path")));
            return true;
        });
    }

    /**
     * Tells whether a file is loaded.
     *
     * @return a number that no other graph has, or 0 if none is loaded. It is not an address.
     */
    public long getGraphPtr() {
        Handle current = handle.get();
        return current == null ? 0 : Math.abs(current.id());
    }

    /** Lets go of the file. Models that were built from it go on working. */
    public void free() {
        replaceWith(null);
    }

    Handle live() {
        Handle current = handle.get();
        if (current == null) {
            throw new TensorStateException("expected a loaded graph, got one that was freed or never loaded");
        }
        return current;
    }

    private void replaceWith(Handle next) {
        Handle previous = handle.getAndSet(next);
        if (previous != null) {
            previous.release();
        }
    }
}
