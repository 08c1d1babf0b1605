package com.mindspore;

import com.mindspore.internal.Scope;
import com.mindspore.internal.Wrappers;

/**
 * Frees the tensors, and closes the {@link PythonObject}s and {@link CompiledFunction}s, that
 * its thread makes while it is open.
 *
 * <pre>{@code
 * try (TensorScope scope = TensorScope.open()) {
 *     return scope.keep(image.to("gpu").convertLayout(Format.NHWC));
 * }
 * }</pre>
 *
 * <p>Scopes nest. Closing one kills its {@code MSTensor} objects and gives their memory back at once, except memory
 * that a kept view, another wrapper or Python code still uses.
 *
 * <p>A task that shares its thread or moves between threads, as a coroutine does, calls {@link #detach} when it is
 * suspended and {@link #attach} when it resumes. A scope that is closed out of order or on another thread closes no
 * other, and leaves its tensors to the enclosing scope if that is still open.
 */
public final class TensorScope implements AutoCloseable {
    private final Scope scope = Scope.open();

    private TensorScope() {
    }

    /**
     * Opens a scope on the current thread.
     *
     * @return the scope, to be closed
     */
    public static TensorScope open() {
        return new TensorScope();
    }

    /**
     * Lets a tensor outlive this scope. It moves to the enclosing scope, if there is one.
     *
     * @param tensor the tensor to keep
     * @return the same tensor
     */
    public MSTensor keep(MSTensor tensor) {
        scope.keep(Wrappers.handleOf(tensor));
        return tensor;
    }

    /**
     * Lets a Python object outlive this scope, as {@link #keep(MSTensor)} does a tensor.
     *
     * @param object the object to keep
     * @return the same object
     */
    public PythonObject keep(PythonObject object) {
        scope.keep(object == null ? null : object.handle);
        return object;
    }

    /**
     * Lets a compiled function outlive this scope, as {@link #keep(MSTensor)} does a tensor.
     *
     * @param <F> the kind of function
     * @param function the function to keep
     * @return the same function
     */
    public <F extends CompiledFunction> F keep(F function) {
        scope.keep(function == null ? null : function.plans);
        return function;
    }

    /**
     * Makes this the current thread's innermost scope again, and takes it from the thread that had it.
     *
     * @throws TensorStateException if the scope is closed
     */
    public void attach() {
        scope.attach();
    }

    /** Takes this scope off its thread, so that nothing joins it until {@link #attach}. Its tensors stay alive. */
    public void detach() {
        scope.detach();
    }

    /** Frees every tensor of this scope that was not kept. Closing again does nothing. */
    @Override
    public void close() {
        scope.close();
    }
}
