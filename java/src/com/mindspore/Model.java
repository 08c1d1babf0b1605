package com.mindspore;

import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Host;
import java.nio.MappedByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * An ONNX model on ONNX Runtime, with MindSpore Lite's methods. Those never throw for bad input: they log the cause
 * and answer false, null or an empty list. {@link #load} and {@link #run} throw {@link MSTensorException}.
 *
 * <p>The tensors that the getters give are handles on the model's own, which lie on the default device. They follow
 * each {@link #resize} and {@link #predict}, and freeing one leaves the model whole.
 */
public class Model implements AutoCloseable {
    private final AtomicReference<Handle> handle = new AtomicReference<>();

    /** Makes a model that is yet to be built. */
    public Model() {
    }

    /** Opens an ONNX file, to run on the CPU with as many threads as ONNX Runtime sees fit. */
    public static Model load(Path path) {
        Model model = new Model();
        model.open(path.toString(), ModelType.MT_ONNX, new MSContext());
        return model;
    }

    /** Opens a file of {@link ModelType#MT_ONNX}, in place of any earlier model. Returns whether that worked. */
    public boolean build(String modelPath, int modelType, MSContext context) {
        return attempt("build", false, () -> open(modelPath, modelType, context));
    }

    /** Builds from all the bytes of a buffer, which is not needed afterwards. Returns whether that worked. */
    public boolean build(MappedByteBuffer buffer, int modelType, MSContext context) {
        return attempt("build", false,
            () -> open(buffer == null ? null : Lite.contents(buffer, buffer.capacity()), modelType, context));
    }

    /** Computes the model's outputs from its inputs. Returns whether that worked. */
    public boolean predict() {
        return attempt("predict", false, () -> Bridge.call("model.predict", live()) == null);
    }

    /**
     * Computes new tensors from the caller's, and leaves the model's own alone. Any shape that the model allows will
     * do, and several threads may run at once.
     */
    public List<MSTensor> run(MSTensor... inputs) {
        return Bridge.call("model.run", live(), inputs);
    }

    /** Gives some inputs new shapes, all or none. A dynamic dimension starts as 1. Returns whether that worked. */
    public boolean resize(List<MSTensor> inputs, int[][] dims) {
        return attempt("resize", false, () -> Bridge.call("model.resize", live(), inputs, dims) == null);
    }

    /** Returns new handles on the inputs. */
    public List<MSTensor> getInputs() {
        return attempt("getInputs", new ArrayList<>(), () -> Bridge.call("model.tensors", live(), true));
    }

    /** Returns new handles on the outputs. */
    public List<MSTensor> getOutputs() {
        return attempt("getOutputs", new ArrayList<>(), () -> Bridge.call("model.tensors", live(), false));
    }

    /** Returns a new handle on an input, or null if none has this name. */
    public MSTensor getInputByTensorName(String tensorName) {
        return attempt("getInputByTensorName", null, () -> Bridge.call("model.named", live(), true, tensorName));
    }

    /** Returns a new handle on an output, or null if none has this name. */
    public MSTensor getOutputByTensorName(String tensorName) {
        return attempt("getOutputByTensorName", null, () -> Bridge.call("model.named", live(), false, tensorName));
    }

    /** Returns the names of the outputs, in their order. */
    public List<String> getOutputTensorNames() {
        return attempt("getOutputTensorNames", new ArrayList<>(), () -> Bridge.call("model.output_names", live()));
    }

    /** Releases the model and its own tensors. Freeing again does nothing. */
    public void free() {
        replaceWith(null);
    }

    /** The same as {@link #free}. */
    @Override
    public void close() {
        free();
    }

    private boolean open(Object source, int modelType, MSContext context) {
        if (source == null || context == null) {
            throw new MSTensorException("expected a model and a context, got null");
        }
        replaceWith(Bridge.call("model.build", source, modelType, context.getThreadNum(), context.getDeviceTypes()));
        return true;
    }

    private void replaceWith(Handle next) {
        Handle previous = handle.getAndSet(next);
        if (previous != null) {
            Bridge.call("model.free", previous);
            previous.release();
        }
    }

    private Handle live() {
        Handle current = handle.get();
        if (current == null) {
            throw new MSTensorException("expected a built model, got one that was freed or never built");
        }
        return current;
    }

    private static <T> T attempt(String method, T refusal, Supplier<T> action) {
        Host.start(); // A missing engine is no bad input, and is thrown.
        try {
            return action.get();
        } catch (MSTensorException e) {
            String source = Model.class.getName();
            Logger.getLogger(source).logp(Level.SEVERE, source, method, e.getMessage());
            return refusal;
        }
    }
}
