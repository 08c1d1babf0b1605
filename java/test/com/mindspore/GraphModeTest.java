package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

@SuppressWarnings("try")
class GraphModeTest extends OnDevice {
    @Test
    void evaluatingGivesANewTensorAndLeavesTheOld() {
        try (GraphMode graph = Tensors.graphMode()) {
            MSTensor sum = floats(1, 1, 1).add(floats(2, 2, 2));
            MSTensor square = sum.mul(sum);
            assertArrayEquals(shape(3), square.getShape());
            assertTensor(square.evaluate(), shape(3), 9, 9, 9);
            assertTrue(square.evaluate().isConcrete());
            assertFalse(square.isConcrete());
            assertRefused(square::toDoubleArray, "evaluate");
            assertRefused(() -> sum.add(floats(1, 2)), "(3,)", "(2,)");
        }
    }

    @Test
    void everyKindOfOpWaits() {
        MSTensor x = Tensors.ones(1, 2, 2, 2);
        try (GraphMode graph = Tensors.graphMode()) {
            for (MSTensor result : List.of(x.sum(), x.matmul(x), x.neg().get(0, 0, 1), x.convertLayout(Format.NHWC),
                x.quantize(8), Tensors.stack(List.of(x, x), 0), Tensors.grad(MSTensor::sum, x))) {
                assertFalse(result.isConcrete(), result::toString);
            }
            assertTrue(Tensors.ones(2).isConcrete());
        }
    }

    @Test
    void aChainIsOneKernelAndKeepsWhatItWasGiven() {
        MSTensor x = floats(-3, 4);
        MSTensor chain;
        try (GraphMode graph = Tensors.graphMode()) {
            chain = x.mul(2.0).add(1).relu().sqrt();
        }
        x.setData(new float[] {0, 0});
        x.free();
        long before = Tensors.stats().gpuDispatches();
        List<MSTensor> values = Tensors.evaluate(chain);
        assertEquals(Fixtures.DEVICE.equals("gpu") ? 1 : 0, Tensors.stats().gpuDispatches() - before);
        assertTensor(values.get(0), shape(2), 0, 3);
        assertEquals(List.of(), Tensors.evaluate());
    }

    @Test
    void theModeNestsAndBelongsToOneJavaThread() {
        MSTensor x = floats(1);
        try (GraphMode outer = Tensors.graphMode()) {
            GraphMode inner = Tensors.graphMode();
            inner.close();
            inner.close();
            assertFalse(x.neg().isConcrete());
            assertFalse(Bridge.<Boolean>call("op_table:thread_is_lazy"), "a carrier thread must keep no mode");
            CompletableFuture.runAsync(() -> {
                try (MSTensor elsewhere = x.neg()) {
                    assertTrue(elsewhere.isConcrete());
                }
                assertRefused(outer::close, "the thread that opened");
            }, task -> new Thread(task).start()).join();
        }
        assertTrue(x.neg().isConcrete());
    }
}
