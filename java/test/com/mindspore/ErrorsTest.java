package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ErrorsTest {
    @Test
    void eachKindOfErrorHasItsType() {
        Map.of("InvalidAxisError", TensorArgumentException.class, "InvalidTypeError", TensorArgumentException.class,
            "FreedError", TensorStateException.class, "DeviceError", TensorStateException.class,
            "OutOfMemoryError", TensorMemoryException.class, "ModelFileError", ModelFileException.class,
            "DeadlineError", CancelledException.class, "MissingDependencyError", MSTensorException.class
        ).forEach((name, type) -> {
            Throwable thrown = assertThrowsExactly(type, () -> Bridge.call("bridge_probes:fail_with", name));
            assertEquals("as asked", thrown.getMessage());
            assertTrue(assertInstanceOf(PythonException.class, thrown.getCause()).getPythonType().endsWith(name));
            assertThrowsExactly(type, () -> PythonFunction.of("bridge_probes:fail_with").invoke(name));
        });
    }

    @Test
    void realRefusalsHaveThoseTypes() {
        MSTensor x = Fixtures.floats(1, 2, 3);
        Throwable thrown = assertThrows(TensorArgumentException.class, () -> x.reshape(2, 2));
        assertFalse(thrown.getMessage().contains("Traceback"));
        assertTrue(thrown.getCause().getStackTrace()[0].getFileName().endsWith(".py"));
        assertThrows(TensorArgumentException.class, () -> x.add(null));
        assertThrows(TensorMemoryException.class, () -> Tensors.ones(1 << 24, 1 << 24));
        assertThrows(ModelFileException.class, () -> Tensors.loadWeights(Path.of("missing.safetensors")));
        x.free();
        assertThrows(TensorStateException.class, x::relu);
        assertThrows(TensorStateException.class, x::toFloatArray);
    }

    @Test
    void pythonsOwnExceptionKeepsItsTypeAndFrames() {
        PythonException thrown = assertThrows(PythonException.class, () -> PythonFunction.of("json:loads").invoke("{"));
        assertEquals("json.decoder.JSONDecodeError", thrown.getPythonType());
        assertTrue(thrown.getPythonTraceback().startsWith("Traceback"));
        assertEquals("json.decoder", thrown.getStackTrace()[0].getClassName());
    }

    @Test
    void ourOwnMethodsRefuseBytesOfTheOtherOrder() {
        ByteOrder other = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN ? ByteOrder.LITTLE_ENDIAN
            : ByteOrder.BIG_ENDIAN;
        ByteBuffer bytes = ByteBuffer.allocateDirect(4).order(other).putFloat(0, 1);
        try (MSTensor x = Fixtures.floats(2); MSTensor narrow = Tensors.wrap(bytes, new int[] {4}, ElementType.UINT8)) {
            Fixtures.assertRefused(() -> x.copyFrom(bytes), "nativeOrder");
            Fixtures.assertRefused(() -> x.copyTo(bytes), "nativeOrder");
            Fixtures.assertRefused(() -> Tensors.wrap(bytes, new int[] {1}, ElementType.FLOAT32), "nativeOrder");
            assertEquals(4, narrow.size());
        }
    }

    @Test
    void theTwinsThrowWhereLiteLogs() {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor x = scope.keep(Fixtures.floats(1, 2));
            assertThrows(TensorArgumentException.class, () -> x.copyFrom(new float[3]));
            assertThrows(TensorArgumentException.class, () -> x.copyFrom(new int[2]));
            assertThrows(TensorArgumentException.class, () -> x.resize(-4));
            assertThrows(TensorArgumentException.class, x::toIntArray);
            assertThrows(TensorArgumentException.class, Tensors.of(1L << 40)::toIntArray);
            x.copyFrom(new float[] {3, 4});
            x.resize(3);
            assertArrayEquals(new float[] {3, 4, 0}, x.toFloatArray());
            assertArrayEquals(x.getByteData(), x.toByteArray());
            assertArrayEquals(new float[] {5, -6}, Tensors.of(new long[] {5, -6}).toFloatArray());
            assertArrayEquals(new int[] {5, -6}, Tensors.of(new long[] {5, -6}).toIntArray());
            x.free();
        }
    }
}
