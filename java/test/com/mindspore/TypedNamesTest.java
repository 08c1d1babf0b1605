package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import java.lang.reflect.Modifier;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

@SuppressWarnings("try")
class TypedNamesTest {
    @Test
    void everyTypeMakesItsTensorOnEachDevice() {
        assertEquals(14, ElementType.values().length);
        for (ElementType type : ElementType.values()) {
            try (TensorScope scope = TensorScope.open()) {
                MSTensor zeros = Tensors.zeros(new int[] {3}, type);
                assertEquals(3L * type.bytes(), zeros.size());
                assertEquals(type, Tensors.of(true).astype(type).elementType());
                for (Device device : Device.values()) {
                    assertEquals(device, zeros.to(device).deviceKind());
                }
            }
        }
        assertEquals(ElementType.FLOAT32, ElementType.of(DataType.kNumberTypeFloat));
        assertThrows(TensorArgumentException.class, () -> ElementType.of(3));
        assertThrows(TensorStateException.class, new MSTensor()::elementType);
    }

    @Test
    void opsOfTheHiddenClassesAreReachedByReflectionAndByReference() throws ReflectiveOperationException {
        try (TensorScope scope = TensorScope.open()) {
            UnaryOperator<MSTensor> relu = MSTensor::relu;
            MSTensor x = (MSTensor) MSTensor.class.getMethod("sub", long.class, MSTensor.class)
                .invoke(null, 2, Fixtures.floats(1, 3));
            assertArrayEquals(new float[] {1, 0}, relu.apply(x).toFloatArray());
        }
        for (var method : MSTensor.class.getMethods()) {
            assertTrue(Modifier.isPublic(method.getDeclaringClass().getModifiers()), method::toString);
        }
    }

    @Test
    void aProfileListsACompiledFunctionsKernels() {
        try (TensorScope scope = TensorScope.open()) {
            Profile profile = Profile.start();
            try (profile) {
                Tensors.compile((MSTensor x) -> x.matmul(x)).apply(Tensors.eye(4));
            }
            profile.close();
            assertTrue(profile.toString().contains("matmul"), profile::toString);
        }
    }
}
