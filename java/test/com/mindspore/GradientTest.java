package com.mindspore;

import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@SuppressWarnings("try")
class GradientTest extends OnDevice {
    /** A layer of one input and a 2 by 2 weight, in plain Java: {@code p} is the input, then the weight. */
    private static double layer(double[] p) {
        double first = Math.tanh(p[0] * p[2] + p[1] * p[4]);
        double second = Math.tanh(p[0] * p[3] + p[1] * p[5]);
        return -Math.log(Math.exp(second) / (Math.exp(first) + Math.exp(second)));
    }

    private static double slope(double[] at, int along) {
        double[] above = at.clone();
        double[] below = at.clone();
        above[along] += 1e-6;
        below[along] -= 1e-6;
        return (layer(above) - layer(below)) / 2e-6;
    }

    @SuppressWarnings("unchecked")
    private static <E extends Throwable> MSTensor throwAsKotlinMay(Throwable thrown) throws E {
        throw (E) thrown;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void severalGradientsMatchFiniteDifferences(boolean inGraphMode) {
        double[] at = {0.5, -1.25, 0.25, -0.5, 0.75, 0.125};
        double[] slopes = new double[at.length];
        Arrays.setAll(slopes, along -> slope(at, along));
        List<MSTensor> tensors = List.of(floats(0.5f, -1.25f), floats(0.25f, -0.5f, 0.75f, 0.125f));

        try (GraphMode graph = inGraphMode ? Tensors.graphMode() : null) {
            ValueAndGrad<List<MSTensor>> result = Tensors.valueAndGrad(
                p -> p.get(0).matmul(p.get(1).reshape(2, 2)).tanh().softmax().get(1).log().neg(), tensors);
            assertEquals(!inGraphMode, result.value().isConcrete());
            assertTensor(result.value().evaluate(), shape(), layer(at));
            assertTensor(result.grad().get(0).evaluate(), shape(2), Arrays.copyOf(slopes, 2));
            assertTensor(result.grad().get(1).evaluate(), shape(4), Arrays.copyOfRange(slopes, 2, 6));
        }
    }

    @Test
    void gradientsNest() {
        MSTensor second = Tensors.grad(x -> Tensors.grad(y -> y.pow(3).sum(), x).sum(), floats(1, -2));
        assertTensor(second, shape(2), 6, -12);
    }

    @Test
    void theLambdaMayReadValuesAndUseOtherTensors() {
        MSTensor x = floats(3);
        assertTensor(Tensors.grad(y -> y.doubleValue() > 0 ? y.mul(x) : y, x), shape(1), 3);
        assertTensor(Tensors.grad(y -> x, x), shape(1), 0);
        assertTensor(x, shape(1), 3);
    }

    @Test
    void aFrozenParameterGetsZeros() {
        MSTensor plain = Tensors.ones(2);
        MSTensor weight = Tensors.parameter(plain, "weight");
        assertFalse(plain.isParameter() || plain.requiresGrad());
        assertTrue(weight.isParameter() && weight.requiresGrad());
        assertEquals("weight", weight.tensorName());
        assertTensor(Tensors.grad(MSTensor::sum, weight), shape(2), 1, 1);
        weight.setRequiresGrad(false);
        assertTensor(Tensors.grad(MSTensor::sum, weight), shape(2), 0, 0);
    }

    @Test
    void onlyTheGradientOutlivesTheCall() {
        MSTensor x = floats(1, 2);
        List<MSTensor> temporaries = new ArrayList<>();
        long before = Tensors.stats().liveTensors();
        MSTensor gradient = Tensors.grad(y -> {
            temporaries.addAll(List.of(y, y.square()));
            return temporaries.get(1).sum();
        }, x);
        // Tensors that earlier tests forgot may be collected meanwhile.
        assertTrue(Tensors.stats().liveTensors() <= before + 1);
        temporaries.forEach(Fixtures::assertDead);
        assertArrayEquals(new float[] {2, 4}, gradient.getFloatData());
    }

    @Test
    void theLambdasExceptionReachesTheCaller() {
        for (Throwable thrown : List.of(new IllegalStateException(), new AssertionError(), new IOException())) {
            MSTensor[] temporary = new MSTensor[1];
            assertSame(thrown, assertThrows(Throwable.class, () -> Tensors.grad(x -> Tensors.grad(y -> {
                temporary[0] = y.exp();
                return throwAsKotlinMay(thrown);
            }, x), floats(1))));
            assertDead(temporary[0]);
        }
        assertTensor(Tensors.grad(MSTensor::square, floats(4)), shape(1), 8);
    }

    @Test
    void badFunctionsAndArgumentsAreRefused() {
        assertRefused(() -> Tensors.grad(x -> x, floats(1, 2)), "1 element", "(2,)");
        assertRefused(() -> Tensors.grad(x -> null, floats(1)), "return a tensor, got null");
        assertRefused(() -> Tensors.grad(x -> new MSTensor(), floats(1)), "live tensor");
        assertRefused(() -> Tensors.grad(x -> x, Tensors.of(1)), "float tensor", "int32");
        assertRefused(() -> Tensors.grad(null, floats(1)), "a function, got null");
    }
}
