package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.train.Optimizer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CompileTest {
    private static MSTensor floats(float... values) {
        return MSTensor.createTensor("x", values);
    }

    @Test
    void theBodyRunsOnceForEachShapeAndSeesNewWeights() {
        AtomicInteger runs = new AtomicInteger();
        MSTensor weight = floats(2);
        UnaryOperator<MSTensor> f = Tensors.compile(x -> {
            runs.incrementAndGet();
            return x.mul(weight).relu();
        });
        assertArrayEquals(new float[] {2, 0}, f.apply(floats(1, -1)).getFloatData());
        weight.setData(new float[] {-3});
        assertArrayEquals(new float[] {0, 6}, f.apply(floats(1, -2)).getFloatData());
        assertEquals(1, runs.get());
        assertArrayEquals(new float[] {3}, f.apply(floats(-1)).getFloatData());
        assertEquals(2, runs.get());
    }

    @Test
    void itComposesWithGradientsBothWays() {
        UnaryOperator<MSTensor> loss = Tensors.compile(x -> x.square().sum());
        UnaryOperator<List<MSTensor>> step = Tensors.compileList(at -> {
            ValueAndGrad<MSTensor> both = Tensors.valueAndGrad(loss, at.get(0));
            return List.of(both.value(), at.get(0).sub(both.grad().mul(at.get(1))));
        });
        assertArrayEquals(new float[] {2, 4}, Tensors.grad(loss, floats(1, 2)).getFloatData());
        List<MSTensor> first = step.apply(List.of(floats(4, 8), floats(0.25f)));
        List<MSTensor> second = step.apply(List.of(first.get(1), floats(0.25f)));
        assertArrayEquals(new float[] {20}, second.get(0).getFloatData());
        assertArrayEquals(new float[] {1, 2}, second.get(1).getFloatData());
    }

    @Test
    void manyThreadsShareOneFunction() {
        BinaryOperator<MSTensor> f = Tensors.compile((a, b) -> a.mul(b).add(1));
        assertTrue(IntStream.range(0, 200).parallel().allMatch(each -> {
            try (TensorScope scope = TensorScope.open()) {
                return scope.keep(f.apply(floats(each), floats(2))).getFloatData()[0] == 2 * each + 1;
            }
        }));
    }

    @Test
    void failuresReachTheCallerAndLeaveEagerMode() {
        MSTensorException refusal = assertThrows(MSTensorException.class,
            () -> Tensors.compile(x -> x.sum().evaluate()).apply(floats(1)));
        assertTrue(refusal.getMessage().contains("compile expected"), refusal.getMessage());
        IllegalStateException own = new IllegalStateException();
        assertSame(own, assertThrows(IllegalStateException.class, () -> Tensors.compile(x -> {
            throw own;
        }).apply(floats(1))));
        assertThrows(MSTensorException.class, () -> Tensors.compile(x -> null).apply(floats(1)));
        assertArrayEquals(new float[] {2}, floats(1).add(1).getFloatData());
    }

    private static float first(UnaryOperator<MSTensor> f) {
        return f.apply(floats(1)).toFloatArray()[0];
    }

    private static class Layer {
        static float shift;
        float scale = 2;
        MSTensor weight = floats(1);
        final List<float[]> biases = new ArrayList<>(List.of(new float[] {0}));
        long requests;
        final AtomicInteger traces = new AtomicInteger();

        MSTensor forward(MSTensor x) {
            traces.incrementAndGet();
            return x.mul(scale()).mul(weight).add(shift).add(biases.get(0)[0]);
        }

        float scale() {
            return scale;
        }
    }

    @Test
    void aChangeInAFieldThatItReadsIsNoticedAndNoOther() {
        Layer layer = new Layer();
        UnaryOperator<MSTensor> f = Tensors.compile(layer::forward);
        assertEquals(2, first(f));
        layer.requests++;
        assertEquals(2, first(f));
        assertEquals(1, layer.traces.get());
        layer.scale = 5;
        assertEquals(5, first(f));
        layer.weight = floats(10);
        assertEquals(50, first(f));
        Layer.shift = 1;
        assertEquals(51, first(f));
        layer.biases.get(0)[0] = 100;
        assertEquals(151, first(f));
        Layer.shift = 0;
        layer.biases.get(0)[0] = 0;
        assertEquals(50, first(f));
        assertEquals(5, layer.traces.get());
    }

    @Test
    void aNumberThatChangesAtEveryCallIsNotTracedEachTime() {
        float[] rate = {0};
        UnaryOperator<MSTensor> f = Tensors.compile(x -> x.mul(rate[0]).add(1));
        long before = 0;
        for (int step = 0; step < 20; step++) {
            rate[0] = step + 2;
            assertEquals(step + 3, first(f));
            before = step == 5 ? Tensors.stats().planCacheMisses() : before;
        }
        assertEquals(before, Tensors.stats().planCacheMisses());
        assertEquals(List.of(22f, 22f), List.of(first(f), first(f)));
        assertTrue(Tensors.stats().planCacheMisses() > before);
    }

    @Test
    void totalsAndNamesAreThoseOfThePlainLambda() {
        AtomicInteger seen = new AtomicInteger();
        UnaryOperator<MSTensor> counting = Tensors.compile(x -> {
            seen.addAndGet(x.elementsNum());
            return x.add(1);
        });
        UnaryOperator<MSTensor> named = Tensors.compile(x -> x.mul(x.tensorName().length()));
        for (String name : List.of("a", "bb", "ccc")) {
            first(counting);
            assertEquals(name.length(), named.apply(MSTensor.createTensor(name, new float[] {1})).toFloatArray()[0]);
        }
        assertEquals(3, seen.get());
    }

    @Test
    void overridesNestedFunctionsAndItsOwnStateAreFollowed() {
        float[] factor = {3};
        Layer layer = new Layer() {
            @Override
            float scale() {
                return factor[0];
            }
        };
        UnaryOperator<MSTensor> inner = Tensors.compile(x -> layer.forward(x));
        int[] step = {0};
        UnaryOperator<MSTensor> outer = Tensors.compile(x -> inner.apply(x));
        UnaryOperator<MSTensor> counting = Tensors.compile(x -> x.add(step[0]++));
        Function<MSTensor, MSTensor> composed = inner.andThen(x -> x.add(1));
        UnaryOperator<MSTensor> hidden = Tensors.compile((UnaryOperator<MSTensor>) composed::apply);
        assertEquals(List.of(3f, 4f, 1f), List.of(first(outer), first(hidden), first(counting)));
        factor[0] = 4;
        assertEquals(List.of(4f, 5f, 2f), List.of(first(outer), first(hidden), first(counting)));
    }

    @Test
    void itsAssignmentsToFieldsHappenAtEachCall() {
        Layer layer = new Layer();
        MSTensor[] box = {floats(0)};
        UnaryOperator<MSTensor> f = Tensors.compile(x -> {
            layer.scale = 3 - layer.scale;
            layer.requests++;
            layer.weight = layer.weight.add(x);
            return layer.weight.mul(layer.scale);
        });
        UnaryOperator<MSTensor> g = Tensors.compile(x -> {
            box[0] = box[0].add(x);
            return box[0].mul(1);
        });
        assertEquals(List.of(2f, 6f, 4f, 10f), List.of(first(f), first(f), first(f), first(f)));
        assertEquals(List.of(1f, 2f, 4L), List.of(first(g), first(g), layer.requests));
    }

    @Test
    void oneThatMakesItsWeightsAtFirstIsReplayedLater() {
        Layer layer = new Layer();
        layer.weight = null;
        UnaryOperator<MSTensor> f = Tensors.compile(x -> {
            if (layer.weight == null) {
                layer.weight = floats(4).mul(2);
            }
            return layer.forward(x);
        });
        for (int call = 0; call < 9; call++) {
            assertEquals(16, first(f));
        }
        assertEquals(3, layer.traces.get());
    }

    @Test
    void whatItStoresForEachShapeIsStoredAtEachCall() {
        int[] length = {0, 0};
        Layer layer = new Layer();
        UnaryOperator<MSTensor> noting = Tensors.compile(x -> {
            length[0] = x.elementsNum();
            return x.add(1);
        });
        UnaryOperator<MSTensor> caching = Tensors.compile(x -> {
            if (layer.weight.elementsNum() != x.elementsNum()) {
                layer.weight = Tensors.ones(x.elementsNum()).mul(2);
            }
            return x.mul(layer.weight).sum();
        });
        for (int each : new int[] {2, 2, 2, 3, 3, 3, 2, 3, 2}) {
            noting.apply(Tensors.ones(each));
            assertEquals(each, length[0]);
            assertEquals(2 * each, caching.apply(Tensors.ones(each)).toFloatArray()[0]);
        }
    }

    @Test
    void aTotalOfConstantStepsIsNoCountOfTraces() {
        long[] rows = {0};
        UnaryOperator<MSTensor> f = Tensors.compile(x -> {
            rows[0] += 32;
            return x.add(1);
        });
        assertEquals(List.of(2f, 2f, 2f), List.of(first(f), first(f), first(f)));
        assertEquals(96, rows[0]);
    }

    @Test
    void aShapeOrASettingThatItOnlyReadsIsNoticed() {
        MSTensor table = Tensors.ones(2, 3);
        try (Optimizer optimizer = Optimizer.sgd(Map.of("w", floats(1)), 2)) {
            UnaryOperator<MSTensor> byShape = Tensors.compile(x -> x.mul(table.getShape()[0]));
            UnaryOperator<MSTensor> byRate = Tensors.compile(x -> x.mul(optimizer.getLearningRate()));
            assertEquals(List.of(2f, 2f), List.of(first(byShape), first(byRate)));
            table.setShape(new int[] {3, 2});
            optimizer.setLearningRate(5);
            assertEquals(List.of(3f, 5f), List.of(first(byShape), first(byRate)));
        }
    }

    @Test
    void aLoggersLevelIsNoticed() {
        UnaryOperator<MSTensor> f = Tensors.compile(x -> x.mul(Logger.getGlobal().isLoggable(Level.FINE) ? 5 : 2));
        Level before = Logger.getGlobal().getLevel();
        try {
            Logger.getGlobal().setLevel(Level.INFO);
            assertEquals(2, first(f));
            Logger.getGlobal().setLevel(Level.FINE);
            assertEquals(5, first(f));
        } finally {
            Logger.getGlobal().setLevel(before);
        }
    }

    @Test
    void theClockAndUnseededNumbersAreRefused() {
        UnaryOperator<MSTensor> f = Tensors.compile(x -> x.add(Math.random()));
        assertTrue(assertThrows(TensorArgumentException.class, () -> first(f)).getMessage().contains("Math.random"));
    }

    @Test
    void itWritesToItsArgumentsAndToCapturedTensorsAtEachCall() {
        MSTensor history = floats(0, 0, 0);
        int[] runs = {0};
        UnaryOperator<MSTensor> push = Tensors.compile(x -> {
            runs[0]++;
            MSTensor own = floats(0, 7);
            own.set(own.get(Index.at(0)).add(x.sum()), Index.at(0));
            history.set(history.get(Index.slice(1, 3)), Index.slice(0, 2));
            history.get(Index.slice(1, 3)).set(x, Index.from(1));
            x.set(x.mul(2), Index.all());
            return own;
        });
        MSTensor x = floats(1);
        push.apply(x);
        push.apply(x);
        assertArrayEquals(new float[] {4, 7}, push.apply(x).toFloatArray());
        assertArrayEquals(new float[] {1, 2, 4}, history.toFloatArray());
        assertEquals(1, runs[0]);
    }

    @Test
    void closingItOrItsScopeFreesWhatItHolds() {
        long before = Tensors.stats().liveBytes();
        UnaryOperator<MSTensor> closed;
        CompiledFunction.Unary kept;
        try (TensorScope scope = TensorScope.open()) {
            MSTensor weight = Tensors.ones(1 << 20);
            closed = Tensors.compile(x -> x.add(weight).sum());
            assertEquals(1 << 21, first(closed));
            kept = scope.keep(Tensors.compile(x -> x.add(1)));
        }
        assertTrue(Tensors.stats().liveBytes() < before + (1 << 20));
        assertThrows(TensorStateException.class, () -> first(closed));
        assertEquals(2, first(kept));
        kept.close();
        assertThrows(TensorStateException.class, () -> first(kept));
    }
}
