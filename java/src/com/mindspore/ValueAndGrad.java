package com.mindspore;

import com.mindspore.internal.Callback;
import com.mindspore.internal.Calls;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * A function's result and its gradient, from {@link Tensors#valueAndGrad}. The caller owns the tensors.
 *
 * @param <G> the form of the function's argument: a tensor, or a list or a map of them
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

    static ValueAndGrad<Map<String, MSTensor>> of(Function<Map<String, MSTensor>, MSTensor> function,
        Map<String, MSTensor> at) {
        List<String> names = new ArrayList<>(at.keySet());
        ValueAndGrad<List<MSTensor>> result =
            of(traced -> function.apply(named(names, traced)), new ArrayList<>(at.values()));
        return new ValueAndGrad<>(result.value, named(names, result.grad));
    }

    private static Map<String, MSTensor> named(List<String> names, List<MSTensor> tensors) {
        Map<String, MSTensor> map = new LinkedHashMap<>();
        for (int at = 0; at < names.size(); at++) {
            map.put(names.get(at), tensors.get(at));
        }
        return Collections.unmodifiableMap(map);
    }

    /** {@return the function's result} */
    public MSTensor value() {
        return value;
    }

    /** {@return the gradient, which has the argument's form, shapes and types} */
    public G grad() {
        return grad;
    }

    G gradAlone() {
        value.free();
        return grad;
    }
}
