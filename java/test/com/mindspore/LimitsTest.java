package com.mindspore;

import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.assertLogs;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import java.lang.reflect.Array;
import org.junit.jupiter.api.Test;

/** What is too large, or no longer there, is refused, and nothing else suffers. */
class LimitsTest {
    private static final int MOST = Integer.MAX_VALUE;

    @Test
    void impossibleShapesAreRefused() {
        MSTensor tensor = floats(1, 2);
        int[][] shapes = {{MOST, MOST, MOST}, {1 << 16, 1 << 16, 1 << 16, 1 << 16}, {1 << 30, 1 << 20}, {-2, 1},
            {1, 1, 1, 1, 1, 1, 1, 1, 2}};
        for (int[] shape : shapes) {
            assertRefused(() -> Tensors.empty(shape));
            assertRefused(() -> tensor.reshape(shape));
            assertFalse(tensor.setShape(shape));
        }
        assertArrayEquals(new float[] {1, 2}, tensor.getFloatData());
    }

    @Test
    void aNestedArrayMayNotPassTheRankLimit() {
        Object nine = Array.newInstance(float.class, 1, 1, 1, 1, 1, 1, 1, 1, 1);
        assertLogs(() -> assertDead(MSTensor.createTensor("deep", nine)), "8", "9");
    }

    @Test
    void aTensorMayOutgrowJavasArraysAndTheAdapter() {
        // Its memory is never touched, so this costs nothing.
        try (MSTensor huge = Bridge.call("bridge_probes:untouched_bytes", Bridge.tuple(new int[] {3, 1 << 30}))) {
            assertEquals(3L << 30, huge.size());
            assertEquals(MOST, huge.elementsNum());
            assertEquals(DataType.kNumberTypeUInt8, huge.getDataType());
            assertLogs(() -> assertEquals(0, huge.getByteData().length), "Java array", "3221225472");
            assertRefused(huge::toDoubleArray, "Java array");
            assertRefused(huge::flatten, "Java int");
            assertRefused(() -> huge.to("gpu"), "at most", "3221225472");
        }
    }

    @Test
    void aClosedContextKillsItsTensors() {
        Handle context = Bridge.call("bridge_probes:new_context");
        MSTensor tensor = Bridge.call("bridge_probes:ones_on", context);
        MSTensor view = tensor.flatten();
        assertArrayEquals(new float[] {1, 1}, view.getFloatData());
        Bridge.call("mstensor:GPUContext.close", context);
        assertDead(tensor);
        assertDead(view);
    }

    @Test
    void aLostDeviceIsAnErrorAndOthersGoOn() {
        Handle context = Bridge.call("bridge_probes:new_context");
        try (MSTensor tensor = Bridge.call("bridge_probes:ones_on", context)) {
            Bridge.call("bridge_probes:destroy_device", context);
            assertRefused(() -> tensor.add(1), "lost");
            assertRefused(() -> tensor.copyTo(new float[2]), "lost");
            assertLogs(() -> assertEquals(0, tensor.getFloatData().length), "lost");
        }
        assertArrayEquals(new float[] {3}, floats(2).add(1).getFloatData());
    }
}
