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

    /** Opens a {@code .ms}, {@code .mindir} or ONNX file. Returns false, and logs the cause, if it cannot run. */
    public boolean load(String file) {
        return REFUSALS.attempt("load", false, () -> {
            replaceWith(Bridge.call(Calls.MODEL_GRAPH, Arguments.required(file, "a path")));
            return true;
        });
    }

    /** Returns a number that no other graph has, or 0 if none is loaded. It is not an address. */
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
            throw new MSTensorException("expected a loaded graph, got one that was freed or never loaded");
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
