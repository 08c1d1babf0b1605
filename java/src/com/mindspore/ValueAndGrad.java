package com.mindspore;

import com.mindspore.internal.Callback;
import com.mindspore.internal.Calls;
import java.util.List;
import java.util.function.Function;

/**
 * A function's result and its gradient, from {@link Tensors#valueAndGrad}. The caller owns the tensors.
 *
 * @param <G> the form of the function's argument: a tensor, or a list of them
 */
public final class ValueAndGrad<G> {
    private final MSTensor value;
    private final G grad;

    ValueAndGrad(MSTensor value, G grad) {
        this.value = value;
        this.grad = grad;
    }

    static ValueAndGrad<List<MSTensor>> of(Function<List<MSTensor>, MSTensor> function, List<MSTensor> at) {
        Callback callback = traced -> Arguments.required(
            function.apply(List.of(traced.toArray(new MSTensor[0]))), "the function to return a tensor");
        try (TensorScope scope = TensorScope.open()) {
            List<MSTensor> results =
                GraphMode.callInterruptibly(Calls.GRAPHS_VALUE_AND_GRAD, callback, Arguments.tensors(at));
            results.forEach(scope::keep);
            return new ValueAndGrad<>(results.get(0), List.copyOf(results.subList(1, results.size())));
        }
    }

    /** Returns the function's result. */
    public MSTensor value() {
        return value;
    }

    /** Returns the gradient, which has the argument's form, shapes and types. */
    public G grad() {
        return grad;
    }

    G gradAlone() {
        value.free();
        return grad;
    }
}
