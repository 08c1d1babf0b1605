package com.mindspore;

import com.mindspore.internal.Scope;

/**
 * Frees the tensors that its thread makes while it is open.
 *
 * <pre>{@code
 * try (TensorScope scope = TensorScope.open()) {
 *     return scope.keep(image.to("gpu").convertLayout(Format.NHWC));
 * }
 * }</pre>
 *
 * <p>Scopes nest, and belong to the thread that opened them. Closing one kills its {@code MSTensor} objects and
 * gives their memory back at once, except memory that a kept view, another wrapper or Python code still uses.
 */
public final class TensorScope implements AutoCloseable {
    private final Scope scope = Scope.open();

    private TensorScope() {
    }

    /**
     * Opens a scope on the current thread.
     *
     * @return the scope, which the same thread must close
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
        scope.keep(tensor);
        return tensor;
    }

    /** Frees every tensor of this scope that was not kept. Closing again does nothing. */
    @Override
    public void close() {
        scope.close();
    }
}
