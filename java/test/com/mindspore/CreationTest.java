package com.mindspore;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.assertLogs;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class CreationTest {
    private static final int FLOAT32 = DataType.kNumberTypeFloat32;

    @Test
    void tensorsLieOnTheDeviceThatWasAskedFor() {
        assertTrue(floats(1).device().startsWith(DEVICE));
    }

    @ParameterizedTest
    @CsvSource({"30,1", "31,4", "32,1", "33,2", "34,4", "35,8", "36,4", "37,1", "38,2", "39,4", "40,8", "41,4", "42,2",
        "43,4", "44,8"})
    void everyTypeKeepsItsBytes(int code, int width) {
        for (int rows : new int[] {1, 12_345}) {
            byte[] bytes = new byte[rows * 3 * width];
            new Random(code).nextBytes(bytes);
            for (int i = 0; code == DataType.kNumberTypeBool && i < bytes.length; i++) {
                bytes[i] &= 1;
            }
            try (MSTensor tensor = MSTensor.createTensor("t", code, new int[] {rows, 3}, ByteBuffer.wrap(bytes))) {
                assertEquals(code, tensor.getDataType());
                assertArrayEquals(new int[] {rows, 3}, tensor.getShape());
                assertEquals(bytes.length, tensor.size());
                assertEquals(rows * 3, tensor.elementsNum());
                assertArrayEquals(bytes, tensor.getByteData());
            }
        }
    }

    @Test
    void aBufferGivesItsCapacityOrElseItsRemainder() {
        ByteBuffer whole = bufferOf(5, 6).position(4).limit(6).order(ByteOrder.BIG_ENDIAN).asReadOnlyBuffer();
        assertArrayEquals(new float[] {5, 6}, create(whole, 2).getFloatData());
        assertEquals(List.of(4, 6), List.of(whole.position(), whole.limit()));

        ByteBuffer window = bufferOf(4, 5, 6, 7).position(4).limit(12);
        assertArrayEquals(new float[] {5, 6}, create(window, 2).getFloatData());
        assertEquals(List.of(4, 12), List.of(window.position(), window.limit()));
    }

    @Test
    void nullsAndUnknownTypesGiveNull() {
        assertNull(MSTensor.createTensor(null, FLOAT32, new int[] {1}, bufferOf(1)));
        assertNull(MSTensor.createTensor("t", FLOAT32, null, bufferOf(1)));
        assertNull(create(null, 1));
        assertLogs(() -> assertNull(MSTensor.createTensor("t", 45, new int[] {1}, bufferOf(1))), "44", "45");
        assertNull(MSTensor.createTensor("t", 29, new int[] {1}, bufferOf(1)));
        for (Object value : new Object[] {null, "1", 'c', List.of(1), new int[0], new int[2][0], new String[] {"a"}}) {
            assertNull(MSTensor.createTensor("t", value));
        }
    }

    @Test
    void wrongShapesAndSizesGiveADeadTensor() {
        assertLogs(() -> assertDead(create(bufferOf(1, 2, 3), 5)), "20", "12");
        assertDead(create(bufferOf(), 3, 0));
        assertDead(create(bufferOf(1), -1));
        assertDead(create(bufferOf(1), 1 << 30, 1 << 30, 1 << 30));
        assertDead(create(bufferOf(1), 1, 1, 1, 1, 1, 1, 1, 1, 1));
        assertLogs(() -> assertDead(MSTensor.createTensor("t", new int[][] {{1}, {2, 3}})), "[2, 1]", "row of 2");
        assertDead(MSTensor.createTensor("t", new int[][] {null, {1}}));
        assertDead(MSTensor.createTensor("t", new int[][] {{1}, null}));
        assertDead(MSTensor.createTensor("t", new Integer[] {1, null}));
    }

    static Stream<Arguments> objects() {
        return Stream.of(
            Arguments.of(2.5f, 43, new int[0], new float[] {2.5f}),
            Arguments.of(Long.MIN_VALUE, 35, new int[0], new long[] {Long.MIN_VALUE}),
            Arguments.of(false, 30, new int[0], new byte[] {0}),
            Arguments.of(new boolean[][] {{true}, {false}}, 30, new int[] {2, 1}, new byte[] {1, 0}),
            Arguments.of(new byte[] {-128, 127}, 32, new int[] {2}, new byte[] {-128, 127}),
            Arguments.of(new short[] {-1, 0x0707}, 33, new int[] {2}, new byte[] {-1, -1, 7, 7}),
            Arguments.of(new Integer[][] {{1, 2, 3}, {4, 5, 6}}, 34, new int[] {2, 3}, new int[] {1, 2, 3, 4, 5, 6}),
            Arguments.of(new float[][][] {{{1, 2}}, {{3, 4}}}, 43, new int[] {2, 1, 2}, new float[] {1, 2, 3, 4}),
            Arguments.of(new double[1][1], 44, new int[] {1, 1}, new byte[8]));
    }

    @ParameterizedTest
    @MethodSource("objects")
    void objectsKeepTheirTypeAndShape(Object value, int code, int[] shape, Object data) {
        MSTensor tensor = MSTensor.createTensor("t", value);
        assertEquals(code, tensor.getDataType());
        assertArrayEquals(shape, tensor.getShape());
        assertArrayEquals(new Object[] {data}, new Object[] {tensor.getData()});
    }

    @Test
    void aLargeNestedArrayIsFlattenedInOrder() {
        float[] flat = counting(300 * 101);
        float[][] rows = new float[300][];
        Arrays.setAll(rows, row -> Arrays.copyOfRange(flat, 101 * row, 101 * (row + 1)));
        assertArrayEquals(flat, MSTensor.createTensor("t", rows).getFloatData());
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "Größe 形状 🧮", "a\u0000b", "'); import os #"})
    void namesAreAnyText(String name) {
        assertEquals(name, MSTensor.createTensor(name, 1).tensorName());
    }

    @Test
    void callersMaySubclass() {
        assertFalse(Modifier.isFinal(MSTensor.class.getModifiers()));
        MSTensor tensor = floats(3);
        MSTensor subclassed = new MSTensor(tensor.getMSTensorPtr()) { };
        assertArrayEquals(new float[] {3}, subclassed.flatten().getFloatData());
        tensor.free();
    }

    private static MSTensor create(ByteBuffer buffer, int... shape) {
        return MSTensor.createTensor("t", FLOAT32, shape, buffer);
    }
}
