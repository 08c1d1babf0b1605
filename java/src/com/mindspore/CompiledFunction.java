package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Callback;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.util.List;
import java.util.function.UnaryOperator;

/** A function whose plans live in Python. It brings its body to each call, so Python never holds Java's code. */
final class CompiledFunction implements UnaryOperator<List<MSTensor>> {
    private final UnaryOperator<List<MSTensor>> function;
    private final Handle plans = Bridge.call(Calls.COMPILING_OPEN_PLANS);
    private final Callback body = this::runBody;

    CompiledFunction(UnaryOperator<List<MSTensor>> function) {
        this.function = function;
    }

    @Override
    public List<MSTensor> apply(List<MSTensor> tensors) {
        try (TensorScope scope = TensorScope.open()) {
            List<MSTensor> results = GraphMode.call(Calls.COMPILING_RUN, plans, body, Arguments.tensors(tensors));
            results.forEach(scope::keep);
            return List.copyOf(results);
        }
    }

    /** The first argument says whether the ops are to have no values, as while they are traced. */
    private Object runBody(List<Object> arguments) {
        List<MSTensor> tensors = List.of(arguments.subList(1, arguments.size()).toArray(new MSTensor[0]));
        GraphMode graph = Boolean.TRUE.equals(arguments.get(0)) ? new GraphMode() : null;
        try {
            return Arguments.tensors(Arguments.required(function.apply(tensors), "the function to return tensors"));
        } finally {
            if (graph != null) {
                graph.close();
            }
        }
    }
}
