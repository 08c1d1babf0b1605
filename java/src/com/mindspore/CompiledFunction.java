package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Callback;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Scope;
import com.mindspore.internal.capture.Watcher;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/**
 * A function that {@link Tensors#compile(UnaryOperator)} has made. Closing it frees its plans and their constants. A
 * {@link TensorScope} closes those that are made inside it, and one that is forgotten is closed after it is collected.
 */
public abstract class CompiledFunction implements AutoCloseable {
    /** The plans live in Python. Each call brings the body, so that Python never holds Java's code. */
    final Handle plans = Scope.join(Bridge.call(Calls.COMPILING_OPEN_PLANS));

    private final UnaryOperator<List<MSTensor>> function;
    private final Watcher watcher;
    private final Callback body = this::runBody;

    private CompiledFunction(Object source, UnaryOperator<List<MSTensor>> function) {
        this.function = function;
        watcher = new Watcher(source, StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
            .walk(frames -> frames.dropWhile(each -> each.getDeclaringClass() != Tensors.class).skip(1).findFirst())
            .orElse(null), CompiledFunction.class);
    }

    /** Frees the plans. Closing again does nothing. */
    @Override
    public final void close() {
        plans.release();
    }

    final List<MSTensor> call(List<MSTensor> tensors) {
        if (!plans.isOpen()) {
            throw new TensorStateException("expected an open compiled function, got one that was closed, or whose "
                + "TensorScope was: keep it with scope.keep");
        }
        Arguments.tensors(tensors);
        return watcher.call(tensors, CompiledFunction::formsOf, () -> runPlain(tensors), CompiledFunction::promote,
            state -> replay(state, tensors));
    }

    private static Object formsOf(List<?> objects) {
        List<Object> forms = new ArrayList<>();
        for (Object each : objects) {
            // The type of a freed tensor is 0.
            if (each instanceof MSTensor && ((MSTensor) each).getDataType() != 0) {
                MSTensor tensor = (MSTensor) each;
                for (int length : tensor.getShape()) {
                    forms.add(length);
                }
                Collections.addAll(forms, tensor.getDataType(), tensor.getFormat(), tensor.device());
            }
        }
        return forms;
    }

    /** A tensor that Python first saw inside a trace would pass for one that the function had made. */
    private static void promote(Object reached) {
        if (reached instanceof MSTensor) {
            Handle.promote(((MSTensor) reached).getMSTensorPtr());
        }
    }

    private List<MSTensor> runPlain(List<MSTensor> tensors) {
        List<MSTensor> results = Arguments.required(function.apply(tensors), "the function to return tensors");
        Arguments.tensors(results);
        return List.copyOf(results);
    }

    private List<MSTensor> replay(long state, List<MSTensor> tensors) {
        List<Object> arguments = new ArrayList<>(List.of(plans, body, state));
        arguments.addAll(tensors);
        try (TensorScope scope = TensorScope.open()) {
            Object found = GraphMode.callInterruptibly(Calls.COMPILING_RUN, arguments.toArray());
            if (found instanceof MSTensor) {
                return List.of(scope.keep((MSTensor) found));
            }
            @SuppressWarnings("unchecked")
            List<MSTensor> results = (List<MSTensor>) found;
            results.forEach(scope::keep);
            return List.copyOf(results);
        }
    }

    /** The first argument says whether the ops are to have no values, as while they are traced. */
    private Object runBody(List<Object> arguments) {
        watcher.noteRun();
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

    /** A compiled function of one tensor. */
    public static final class Unary extends CompiledFunction implements UnaryOperator<MSTensor> {
        Unary(UnaryOperator<MSTensor> function) {
            super(function, x -> Arrays.asList(function.apply(x.get(0))));
        }

        @Override
        public MSTensor apply(MSTensor x) {
            return call(Arrays.asList(x)).get(0);
        }
    }

    /** A compiled function of two tensors. */
    public static final class Binary extends CompiledFunction implements BinaryOperator<MSTensor> {
        Binary(BinaryOperator<MSTensor> function) {
            super(function, x -> Arrays.asList(function.apply(x.get(0), x.get(1))));
        }

        @Override
        public MSTensor apply(MSTensor first, MSTensor second) {
            return call(Arrays.asList(first, second)).get(0);
        }
    }

    /** A compiled function from a list of tensors to another. */
    public static final class OfList extends CompiledFunction implements UnaryOperator<List<MSTensor>> {
        OfList(UnaryOperator<List<MSTensor>> function) {
            super(function, function);
        }

        @Override
        public List<MSTensor> apply(List<MSTensor> tensors) {
            return call(tensors);
        }
    }
}
