package com.mindspore.train;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.mindspore.MSTensor;
import com.mindspore.TensorRandom;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.internal.Bridge;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Steps that are worked out by hand. Python's tests hold long runs against torch. */
@SuppressWarnings("try")
class OptimizerTest {
    @TempDir
    Path folder;

    private final MSTensor weight = floats(1, 2);
    private final Map<String, MSTensor> parameters = Map.of("w", weight);

    private void assertWeight(float... expected) {
        assertArrayEquals(expected, weight.getFloatData(), 1e-6f);
    }

    @Test
    void sgdTakesItsSettings() {
        Optimizer optimizer = Optimizer.sgd(parameters, 0.5).momentum(0.5).nesterov(true).weightDecay(1).maxGradNorm(5);
        optimizer.step(Map.of("w", floats(30, 40)));
        assertWeight(1 - 0.5f * 1.5f * 4, 2 - 0.5f * 1.5f * 6);
        assertArrayEquals(new float[] {3, 4}, Optimizer.clipGradNorm(Map.of("g", floats(6, 8)), 5).get("g")
            .getFloatData(), 1e-5f);
    }

    @Test
    void adamAndAdamWDecayDifferently() {
        Optimizer.adam(parameters, 1).betas(0, 0).eps(2).weightDecay(1).step(Map.of("w", floats(1, 4)));
        assertWeight(0.5f, 1.25f);
        Optimizer.adamW(parameters, 1).step(Tensors.grad(at -> at.get("w").sum(), parameters));
        assertWeight(0.495f - 1, 1.2375f - 1);
    }

    @Test
    void aCompiledStepFollowsTheRateAndFrozenParameters() {
        MSTensor bias = floats(0);
        Optimizer optimizer = Optimizer.sgd(Map.of("w", weight, "b", bias), 1);
        UnaryOperator<MSTensor> step = Tensors.compile(x -> optimizer.minimize(() -> weight.mul(x).sum().add(bias)));
        float moved = 0;
        for (int round = 1; round <= 5; round++) {
            try (TensorScope scope = TensorScope.open()) {
                optimizer.setLearningRate(round);
                bias.setRequiresGrad(round == 2 || round == 5);
                float before = bias.getFloatData()[0];
                assertEquals(1 - moved + before, step.apply(floats(1, 0)).getFloatData()[0]);
                moved += round;
            }
        }
        assertWeight(-14, 2);
        assertEquals(-7, bias.getFloatData()[0]);
        assertEquals(5, optimizer.getLearningRate());
    }

    @Test
    void aCompiledStepIsTracedOnlyOnceMoreForAChangingRate() {
        Optimizer optimizer = Optimizer.adamW(parameters, 0.1);
        UnaryOperator<MSTensor> step = Tensors.compile(x -> optimizer.minimize(() -> weight.mul(x).sum()));
        long traces = 0;
        for (int round = 0; round < 5; round++) {
            traces = round == 2 ? Bridge.<Long>call("op_table:traces") : traces;
            optimizer.setLearningRate(0.1 / (1 + round));
            step.apply(floats(1, 1));
        }
        assertEquals(traces, Bridge.<Long>call("op_table:traces"));
    }

    @Test
    void aResumedRunEqualsAnUnbrokenOne() {
        TensorRandom random = new TensorRandom(0);
        Optimizer optimizer = Optimizer.adamW(parameters, 0.1);
        UnaryOperator<MSTensor> step =
            Tensors.compile(x -> optimizer.minimize(() -> weight.mul(x).mseLoss(random.normal(2))));
        step.apply(floats(1, 2));
        Path file = folder.resolve("checkpoint.safetensors");
        optimizer.save(file, Map.of("random", random.getState()));
        Map<String, MSTensor> state = optimizer.getState();
        step.apply(floats(3, 4));
        float[] unbroken = weight.getFloatData();

        optimizer.setLearningRate(9);
        random.setState(optimizer.load(file).get("random"));
        step.apply(floats(3, 4));
        assertArrayEquals(unbroken, weight.getFloatData());
        optimizer.setState(state);
        assertEquals(1, optimizer.getState().get("w.step").getIntData()[0]);
    }

    @Test
    void aScopeFreesNeitherTheStateNorTheParameters() {
        Optimizer optimizer;
        try (TensorScope scope = TensorScope.open()) {
            optimizer = Optimizer.adam(Map.of("w", weight, "own", floats(5)), 1);
            optimizer.minimize(weight::sum);
            optimizer.getState().values().forEach(MSTensor::free);
        }
        assertEquals(1, optimizer.minimize(weight::sum).getFloatData()[0], 1e-6);
        optimizer.close();
        assertWeight(-1, 0);
        assertRefused(() -> optimizer.minimize(weight::sum), "closed");
    }

    @Test
    void refusalsChangeNothing() {
        Optimizer optimizer = Optimizer.sgd(parameters, 1);
        assertRefused(() -> optimizer.setLearningRate(Double.NaN), "lr");
        assertRefused(() -> optimizer.betas(0, 0), "SGD", "betas");
        assertRefused(() -> optimizer.step(Map.of("v", floats(1, 1))), "'w'", "'v'");
        assertRefused(() -> optimizer.minimize(() -> null), "null");
        assertRefused(() -> Optimizer.adam(Map.of(), 1), "got none");
        RuntimeException own = new IllegalStateException();
        assertSame(own, assertThrows(IllegalStateException.class, () -> optimizer.minimize(() -> {
            throw own;
        })));
        assertWeight(1, 2);
        assertEquals(1, optimizer.getLearningRate());
        assertFalse(optimizer.getState().containsKey("w.step"));
    }
}
