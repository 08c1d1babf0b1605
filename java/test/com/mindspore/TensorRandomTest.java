package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.config.DataType.kNumberTypeFloat16;
import static com.mindspore.config.DataType.kNumberTypeFloat32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

/** Each argument reaches its place. Python's tests check the distributions. */
class TensorRandomTest extends OnDevice {
    @Test
    void seedZeroStartsWithThreefrysPublishedAnswer() {
        assertEquals(0x6B200159, new TensorRandom(0).integers(shape(), 0, 1L << 32).getLongData()[0]);
        assertArrayEquals(new TensorRandom(-7, Device.CPU).uniform(3, 5).getFloatData(),
            new TensorRandom(-7).uniform(3, 5).getFloatData());
    }

    @Test
    void drawsHaveTheirRangesAndTypes() {
        TensorRandom random = new TensorRandom();
        assertTensor(random.uniform(shape(2), 3, 4).floor(), shape(2), 3, 3);
        assertTensor(random.normal(shape(2), 5, 0), shape(2), 5, 5);
        assertEquals(kNumberTypeFloat16, random.normal(shape(2), 0, 1, ElementType.FLOAT16).getDataType());
        assertTensor(random.integers(shape(2), 8, 9, ElementType.UINT32), shape(2), 8, 8);
        assertTensor(random.permutation(4).sort(), shape(4), 0, 1, 2, 3);
        assertTensor(random.categorical(floats(-99, 0, -99)), shape(), 1);
        assertTensor(random.dropout(Tensors.ones(99), 0.5).max(), shape(), 2);
        assertRefused(() -> random.integers(shape(2), 3, 3), "low below high");
        assertRefused(() -> random.categorical(null), "null");
    }

    @Test
    void aSavedStateGoesOn() {
        TensorRandom random = new TensorRandom(1);
        random.normal(2);
        TensorRandom resumed = new TensorRandom();
        try (MSTensor state = random.getState()) {
            resumed.setState(state);
        }
        assertArrayEquals(random.uniform(4).getFloatData(), resumed.uniform(4).getFloatData());
    }

    @Test
    void theDefaultGeneratorServesDropoutAndUnseededMakers() {
        float[][] runs = new float[3][];
        for (int run = 0; run < runs.length; run++) {
            TensorRandom.seed(run / 2);
            runs[run] = Tensors.ones(64).dropout(0.5).add(Tensors.randomNormal(64))
                .add(TensorRandom.getDefault().uniform(64)).getFloatData();
        }
        assertArrayEquals(runs[0], runs[1]);
        assertFalse(Arrays.equals(runs[0], runs[2]));
    }

    @Test
    void onlyAnAbsentSeedGivesFreshValues() {
        assertTrue(Tensors.uniform(shape(9), 1, kNumberTypeFloat32, 0, 0)
            .allClose(Tensors.uniform(shape(9), 1, kNumberTypeFloat32, 0, 0)));
        assertFalse(Tensors.uniform(shape(9), 1).allClose(Tensors.uniform(shape(9), 1)));
        Initializer own = (shape, dataType, seed, seed2) -> Tensors.uniform(shape, 1, dataType, seed, seed2);
        assertFalse(Tensors.initialize(shape(9), own).allClose(Tensors.initialize(shape(9), own)));
    }
}
