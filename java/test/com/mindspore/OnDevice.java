package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Runs each test in a scope, and fails it if any op fell back to the host. */
abstract class OnDevice {
    private TensorScope scope;
    private long fallbacks;

    @BeforeEach
    void openScope() {
        scope = TensorScope.open();
        fallbacks = Tensors.stats().hostFallbacks();
        assertTrue(Tensors.empty(1).device().startsWith(Fixtures.DEVICE));
    }

    @AfterEach
    void closeScope() {
        scope.close();
        assertEquals(fallbacks, Tensors.stats().hostFallbacks(), "host fallbacks");
    }

    static int[] shape(int... lengths) {
        return lengths;
    }

    static void assertTensor(MSTensor actual, int[] shape, double... values) {
        assertArrayEquals(shape, actual.getShape());
        assertArrayEquals(values, actual.toDoubleArray(), 1e-5);
        assertTrue(actual.device().startsWith(Fixtures.DEVICE), actual.device());
    }
}
