package com.mindspore;

import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

/** Layers, losses and the functions beside the standard, on values that are worked out by hand. */
class NetworkOpsTest extends OnDevice {
    private static MSTensor matrix() {
        return Tensors.of(new float[][] {{1, 2}, {3, 6}});
    }

    @Test
    void layers() {
        assertTensor(floats(1, -1).linear(matrix(), floats(10, 20)), shape(2), 9, 17);
        assertTensor(Tensors.of(new long[] {1, 1, 0}).embedding(matrix()), shape(3, 2), 3, 6, 3, 6, 1, 2);
        assertTensor(Tensors.grad(w -> Tensors.of(new long[] {1, 1, 0}).embedding(w, 0).sum(), matrix()),
            shape(2, 2), 0, 0, 2, 2);
        assertTensor(floats(1, 2).dropout(0.9, false), shape(2), 1, 2);
        assertTensor(matrix().conv1d(Tensors.ones(1, 2, 2), null, 1, 1), shape(1, 3), 4, 12, 8);
        assertTensor(floats(1, 2).reshape(1, 1, 1, 2).convTranspose2d(Tensors.ones(1, 1, 1, 3), null, 2, 0),
            shape(1, 1, 1, 5), 1, 1, 3, 2, 2);
        assertTensor(floats(0, 3).reshape(1, 1, 2).interpolate(shape(4), "linear", true), shape(1, 1, 4), 0, 1, 2, 3);
        assertTensor(floats(0, 3).reshape(1, 1, 2).interpolate(2.0), shape(1, 1, 4), 0, 0, 3, 3);
        assertTensor(matrix().scaledDotProductAttention(matrix(), matrix(), null, 1.0, false), shape(2, 2), 0, 0, 0, 0);
    }

    @Test
    void norms() {
        MSTensor mean = Tensors.zeros(2);
        MSTensor variance = Tensors.zeros(2);
        assertTensor(matrix().batchNorm(mean, variance, null, null, true, 0.5, 0), shape(2, 2), -1, -1, 1, 1);
        assertTensor(mean, shape(2), 1, 2);
        assertTensor(variance, shape(2), 1, 4);
        assertTensor(matrix().groupNorm(1, null, floats(0, 10), 0), shape(2, 2), -1, 11, -1, 11);
        assertTensor(floats(1, 7).rmsNorm(shape(2), floats(10, 5)), shape(2), 2, 7);
    }

    @Test
    void losses() {
        assertTensor(floats(1, 5).mseLoss(floats(0, 2)), shape(), 5);
        assertTensor(Tensors.grad(x -> x.binaryCrossEntropyWithLogits(floats(1, 0), null, "sum"), floats(0, 0)),
            shape(2), -0.5, 0.5);
    }

    @Test
    void besideTheStandard() {
        assertTensor(floats(4, 25).rsqrt(), shape(2), 0.5, 0.2);
        assertTensor(matrix().split(2, 1).get(1), shape(2, 1), 2, 6);
        assertTensor(floats(1, 2, 3).split(new int[] {1}).get(1), shape(2), 2, 3);
        assertTensor(matrix().median(), shape(), 2.5);
        assertTensor(Tensors.of(new int[] {2, 0, 2}).bincount(), shape(3), 1, 0, 2);
        assertTensor(floats(1, 1).indexAdd(Tensors.of(new int[] {1, 1}), floats(2, 3)), shape(2), 1, 6);
        assertFalse(floats(1).allClose(floats(1.01f)));
        assertTrue(floats(1).allClose(floats(1.01f), 0.1, 0));
    }
}
