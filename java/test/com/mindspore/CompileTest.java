package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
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
}
