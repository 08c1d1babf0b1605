package com.mindspore;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertLogs;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.Fixtures.stat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DataTest {
    /** The sizes lie on both sides of what fits a mailbox, and of what the host pools. */
    @ParameterizedTest
    @ValueSource(ints = {1, 8170, 8184, 8192, 300_001})
    void whatIsSetIsRead(int count) {
        try (MSTensor tensor = floats(new float[count])) {
            float[] values = counting(count);
            assertTrue(tensor.setData(values));
            values[0] = -1;
            tensor.getFloatData()[0] = -2;
            assertArrayEquals(counting(count), tensor.getFloatData());

            assertTrue(tensor.setData(bufferOf(values)));
            float[] copy = new float[count];
            tensor.copyTo(copy);
            assertArrayEquals(values, copy);
        }
    }

    @Test
    void eachArrayTypeRoundTrips() {
        MSTensor ints = MSTensor.createTensor("t", new int[2]);
        assertTrue(ints.setData(new int[] {Integer.MIN_VALUE, 7}));
        assertArrayEquals(new int[] {Integer.MIN_VALUE, 7}, ints.getIntData());

        MSTensor longs = MSTensor.createTensor("t", new long[1]);
        assertTrue(longs.setData(new long[] {Long.MAX_VALUE}));
        assertArrayEquals(new long[] {Long.MAX_VALUE}, longs.getLongData());

        MSTensor doubles = MSTensor.createTensor("t", new double[2]);
        assertTrue(doubles.setData(new double[] {Math.PI, -0.0}));
        assertArrayEquals(new double[] {Math.PI, -0.0}, doubles.getDoubleData());

        MSTensor flags = MSTensor.createTensor("t", new boolean[3]);
        assertTrue(flags.setData(new boolean[] {true, false, true}));
        assertArrayEquals(new boolean[] {true, false, true}, flags.getBooleanData());
    }

    @Test
    void bytesAreReadAsTheTensorsType() {
        MSTensor tensor = MSTensor.createTensor("t", new int[1]);
        assertTrue(tensor.setData(ByteBuffer.allocate(4).order(ByteOrder.nativeOrder()).putInt(123_456).array()));
        assertArrayEquals(new int[] {123_456}, tensor.getIntData());
    }

    @Test
    void halfPrecisionGoesThroughFloats() {
        MSTensor half = MSTensor.createTensor("t", DataType.kNumberTypeFloat16, new int[] {3}, ByteBuffer.allocate(6));
        assertTrue(half.setData(new float[] {2049, 0.333f, 1e9f}));
        assertArrayEquals(new float[] {2048, 1364f / 4096, Float.POSITIVE_INFINITY}, half.getFloatData());
    }

    @Test
    void aRefusedWriteChangesNothing() {
        MSTensor tensor = floats(1, 2);
        assertLogs(() -> assertFalse(tensor.setData(new float[3])), "2", "3");
        assertLogs(() -> assertFalse(tensor.setData(new byte[7])), "8", "7");
        assertLogs(() -> assertFalse(tensor.setData(new int[2])), "float32", "int32");
        assertFalse(tensor.setData(new float[100_000]));
        assertFalse(tensor.setData(new long[1]));
        assertFalse(tensor.setData(bufferOf(1)));
        assertFalse(tensor.setData((float[]) null));
        assertFalse(tensor.setData((ByteBuffer) null));
        assertRefused(() -> tensor.setData(new double[2]), "float32", "float64");
        assertRefused(() -> tensor.setData((boolean[]) null), "null");
        assertArrayEquals(new float[] {1, 2}, tensor.getFloatData());
    }

    @Test
    void gettersOfAnotherTypeAreEmptyOrThrow() {
        MSTensor tensor = floats(1, 2);
        assertLogs(() -> assertEquals(0, tensor.getIntData().length), "int32", "float32");
        assertEquals(0, tensor.getLongData().length);
        assertEquals(0, MSTensor.createTensor("t", 1.0).getFloatData().length);
        assertRefused(tensor::getDoubleData, "float64", "float32");
        assertRefused(tensor::getBooleanData, "bool", "float32");
    }

    @Test
    void copyToFillsABufferAndLeavesItsPosition() {
        ByteBuffer window = bufferOf(9, 9, 9, 9).position(4).limit(12);
        floats(1, 2).copyTo(window);
        assertEquals(List.of(4, 12), List.of(window.position(), window.limit()));
        assertEquals(bufferOf(9, 1, 2, 9), window.clear());
    }

    @Test
    void copyToRefusesWhatDoesNotFit() {
        MSTensor tensor = floats(1, 2);
        float[] tooLong = {7, 7, 7};
        assertRefused(() -> tensor.copyTo(tooLong), "2", "3");
        assertArrayEquals(new float[] {7, 7, 7}, tooLong);
        assertRefused(() -> tensor.copyTo(new int[2]), "int32", "float32");
        assertRefused(() -> tensor.copyTo(new byte[9]), "8 bytes", "9");
        assertRefused(() -> tensor.copyTo(bufferOf(0, 0).asReadOnlyBuffer()), "writable");
        assertRefused(() -> tensor.copyTo((float[]) null), "null");
    }

    @Test
    void setShapeCutsOrAddsZeros() {
        MSTensor tensor = floats(1, 2, 3);
        assertTrue(tensor.setShape(new int[] {2, 2}));
        assertArrayEquals(new float[] {1, 2, 3, 0}, tensor.getFloatData());
        assertTrue(tensor.setShape(new int[] {2}));
        assertFalse(tensor.setShape(new int[] {-2}));
        assertFalse(tensor.setShape(null));
        tensor.getShape()[0] = 5;
        assertArrayEquals(new int[] {2}, tensor.getShape());
        assertArrayEquals(new float[] {1, 2}, tensor.getFloatData());
    }

    @Test
    void layoutsConvertOnTheTensorsDevice() {
        MSTensor nchw = MSTensor.createTensor("t", new int[][][][] {{{{1, 2, 3}}, {{4, 5, 6}}}});
        long dispatches = stat("gpu_dispatches");
        MSTensor nhwc = nchw.convertLayout(Format.NHWC);
        assertArrayEquals(new int[] {1, 4, 2, 5, 3, 6}, nhwc.getIntData());
        assertEquals(DEVICE.equals("gpu"), stat("gpu_dispatches") > dispatches);
        assertArrayEquals(new int[] {1, 1, 3, 2}, nhwc.getShape());
        assertEquals(List.of(Format.NCHW, Format.NHWC), List.of(nchw.getFormat(), nhwc.getFormat()));
        assertEquals(Format.NONE, nchw.flatten().getFormat());
        assertRefused(() -> nchw.flatten().convertLayout(Format.NHWC), "4", "(6,)");
        assertRefused(() -> nchw.convertLayout(null), "NHWC");
    }

    @ParameterizedTest
    @ValueSource(strings = {"cpu", "gpu"})
    void toGivesAnIndependentTensor(String device) {
        MSTensor tensor = floats(1, 2);
        MSTensor moved = tensor.to(device);
        tensor.setData(new float[2]);
        tensor.free();
        assertTrue(moved.device().startsWith(device));
        assertArrayEquals(new float[] {1, 2}, moved.getFloatData());
        assertRefused(() -> moved.to("tpu"), "gpu", "tpu");
    }
}
