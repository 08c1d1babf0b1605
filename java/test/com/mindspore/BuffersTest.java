package com.mindspore;

import static com.mindspore.Fixtures.assertLogs;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(60)
@SuppressWarnings("try")
class BuffersTest extends OnDevice {
    private static final int FLOAT32 = DataType.kNumberTypeFloat32;
    /** Large enough to come from the pool, which would hand memory that was let go to the next tensor. */
    private static final int POOLED = 100_000;

    @ParameterizedTest
    @ValueSource(ints = {2, 100, 3000, 50_000})
    void typedBuffersHonourTheirOrder(int count) {
        for (ByteOrder order : List.of(ByteOrder.BIG_ENDIAN, ByteOrder.LITTLE_ENDIAN)) {
            FloatBuffer source = ByteBuffer.allocateDirect(4 * count).order(order).asFloatBuffer().put(counting(count));
            for (MSTensor tensor : List.of(floats(new float[count]), Tensors.zeros(count))) {
                assertTrue(tensor.setData(source));
                assertArrayEquals(counting(count), tensor.getFloatData());
                FloatBuffer destination = ByteBuffer.allocate(4 * count).order(order).asFloatBuffer();
                tensor.copyTo(destination);
                assertEquals(FloatBuffer.wrap(counting(count)), destination);
            }
            assertArrayEquals(counting(count), Tensors.of(source, shape(2, count / 2)).getFloatData());
            assertArrayEquals(counting(count),
                MSTensor.createTensor("x", FLOAT32, shape(count), source).getFloatData());
            assertEquals(count, source.position());
            assertArrayEquals(counting(count),
                MSTensor.createTensor("x", FLOAT32, shape(count), bufferOf(counting(count))).getFloatData());
        }
    }

    @Test
    void eachTypedBufferMakesItsOwnType() {
        assertTensor(Tensors.of(IntBuffer.wrap(new int[] {9, 1, 2, 9}, 1, 2)), shape(2), 1, 2);
        assertArrayEquals(new long[] {-1}, MSTensor.createTensor("x", LongBuffer.wrap(new long[] {-1})).getLongData());
        assertArrayEquals(new double[] {0.1}, Tensors.of(DoubleBuffer.wrap(new double[] {0.1})).getDoubleData());
        ShortBuffer shorts = ShortBuffer.allocate(1);
        MSTensor.createTensor("x", ShortBuffer.wrap(new short[] {-7}).asReadOnlyBuffer()).copyTo(shorts);
        assertEquals(-7, shorts.get(0));
        MSTensor half = Tensors.zeros(shape(1), DataType.kNumberTypeFloat16);
        assertTrue(half.setData(FloatBuffer.wrap(new float[] {2049})));
        assertTensor(half, shape(1), 2048);
    }

    @Test
    void aTypedBufferThatDoesNotFitChangesNothing() {
        MSTensor tensor = floats(1, 2);
        assertLogs(() -> assertFalse(tensor.setData(IntBuffer.allocate(2))), "float32", "int32");
        assertLogs(() -> assertFalse(tensor.setData(FloatBuffer.allocate(3))), "2", "3");
        assertLogs(() -> assertFalse(tensor.setData(CharBuffer.allocate(2))), "CharBuffer");
        assertLogs(() -> MSTensor.createTensor("x", FLOAT32, shape(2), IntBuffer.allocate(2)), "float32", "int32");
        assertRefused(() -> tensor.copyTo(FloatBuffer.allocate(3)), "2", "3");
        assertRefused(() -> tensor.copyTo(FloatBuffer.allocate(2).asReadOnlyBuffer()), "writable");
        assertArrayEquals(new float[] {1, 2}, tensor.getFloatData());
    }

    @Test
    void bytesAreUnsignedForUint8() {
        int uint8 = DataType.kNumberTypeUInt8;
        assertTensor(Tensors.of(new byte[] {(byte) 200, 1}, shape(2), uint8), shape(2), 200, 1);
        assertTensor(Tensors.full(shape(1), (byte) 255, uint8), shape(1), 255);
        assertTensor(Tensors.of(new byte[] {(byte) 200}, DataType.kNumberTypeInt32), shape(1), -56);
    }

    @Test
    void aWrappedBufferIsTheTensorsMemory() {
        ByteBuffer buffer = bufferOf(9, 1, 2, 3, 4, 9).position(4).limit(20);
        MSTensor tensor = Tensors.wrap(buffer, shape(2, 2), FLOAT32);
        buffer.putFloat(4, 5);
        tensor.asByteBuffer().putFloat(4, 6);
        assertEquals("cpu", tensor.device());
        assertArrayEquals(new float[] {5, 6, 3, 4}, tensor.getFloatData());
        assertEquals(6, buffer.getFloat(8));
        assertTrue(tensor.setData(new float[4]));
        assertEquals(bufferOf(5, 6, 3, 4), buffer);
        assertArrayEquals(new float[] {2}, Tensors.wrap(bufferOf(2), shape(), FLOAT32).getFloatData());
        assertEquals(0, Tensors.wrap(bufferOf(), shape(0, 3), FLOAT32).asByteBuffer().capacity());
    }

    @Test
    void eachTypedBufferCanBeWrapped() {
        ByteBuffer bytes = bufferOf(new float[8]);
        Map<Integer, Buffer> views = Map.of(FLOAT32, bytes.asFloatBuffer(),
            DataType.kNumberTypeFloat64, bytes.asDoubleBuffer(), DataType.kNumberTypeInt16, bytes.asShortBuffer(),
            DataType.kNumberTypeInt32, bytes.asIntBuffer(), DataType.kNumberTypeInt64, bytes.asLongBuffer());
        views.forEach((dataType, view) -> {
            MSTensor tensor = Tensors.wrap(view.position(1).limit(3), shape(2), dataType);
            int width = (int) tensor.size() / 2;
            bytes.put(width, dataType.byteValue());
            assertEquals(bytes.duplicate().position(width).limit(3 * width), ByteBuffer.wrap(tensor.getByteData()));
            assertEquals(List.of(dataType, 1), List.of(tensor.getDataType(), view.position()));
        });
        assertTrue(Tensors.wrap(bytes.asFloatBuffer().asReadOnlyBuffer(), shape(8), FLOAT32).asByteBuffer()
            .isReadOnly());
    }

    @Test
    void anAssignmentMovesATensorOffItsBuffer() {
        ByteBuffer buffer = bufferOf(1, 2);
        MSTensor tensor = Tensors.wrap(buffer, shape(2), FLOAT32);
        tensor.set(5.0, Index.at(0));
        buffer.putFloat(4, 6);
        assertArrayEquals(new float[] {5, 2}, tensor.getFloatData());
        assertEquals(bufferOf(1, 6), buffer);
    }

    @Test
    void aReadOnlyBufferStaysReadOnly() {
        ByteBuffer buffer = bufferOf(counting(POOLED));
        MSTensor tensor = Tensors.wrap(buffer.asReadOnlyBuffer().order(buffer.order()), shape(POOLED), FLOAT32);
        assertTrue(tensor.asByteBuffer().isReadOnly());
        assertTrue(tensor.setData(new float[POOLED]));
        assertEquals(bufferOf(counting(POOLED)), buffer);
    }

    @Test
    void noWriteThroughABufferReachesAGraphOrACopy() {
        ByteBuffer buffer = bufferOf(1);
        MSTensor tensor = Tensors.wrap(buffer, shape(1), FLOAT32);
        MSTensor copy = tensor.to("cpu");
        MSTensor lazy;
        try (GraphMode graph = Tensors.graphMode()) {
            lazy = tensor.add(copy);
        }
        buffer.putFloat(0, 10);
        copy.asByteBuffer().putFloat(0, 20);
        assertEquals(List.of(10.0, 20.0, 2.0),
            List.of(tensor.doubleValue(), copy.doubleValue(), lazy.evaluate().doubleValue()));
    }

    @Test
    void aWrappedBufferLivesExactlyAsLongAsItsMemoryIsUsed() throws InterruptedException {
        ByteBuffer buffer = bufferOf(counting(POOLED));
        WeakReference<ByteBuffer> watched = new WeakReference<>(buffer);
        MSTensor tensor = Tensors.wrap(buffer, shape(POOLED), FLOAT32);
        buffer = tensor.asByteBuffer();
        tensor.free();
        collect();
        assertTrue(watched.get() != null);
        assertEquals(bufferOf(counting(POOLED)), buffer);
        buffer = null;
        for (int tries = 0; tries < 100 && watched.get() != null; tries++) {
            collect();
        }
        assertNull(watched.get());
    }

    @Test
    void aSliceOfALentBufferOutlivesEverythingElse() throws InterruptedException {
        MSTensor tensor = floats(counting(POOLED)).to("cpu");
        ByteBuffer whole = tensor.asByteBuffer();
        assertTrue(whole.isDirect());
        long address = Bridge.call("bridge_probes:address", tensor);
        whole.putFloat(0, -1);
        assertEquals(-1, tensor.asByteBuffer().getFloat(0));
        assertEquals(address, Bridge.<Long>call("bridge_probes:address", tensor));
        FloatBuffer rest = whole.asFloatBuffer().position(1).slice();
        whole = null;
        tensor.free();
        collect();
        for (int i = 0; i < 4; i++) {
            Tensors.ones(POOLED).to("cpu");
        }
        assertEquals(FloatBuffer.wrap(counting(POOLED)).position(1), rest);
    }

    @Test
    void aModelsPortsLendTheirMemory(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("scaler.onnx");
        Files.write(file, Bridge.<byte[]>call("tests.models.onnx_models:scaler_bytes"));
        List<ByteBuffer> outputs = new ArrayList<>();
        try (Model model = Model.load(file, new ModelOptions().device("cpu"))) {
            model.getInputByTensorName("factor").setData(new long[] {3});
            ByteBuffer input = model.getInputs().get(0).asByteBuffer();
            for (int round = 1; round <= 2; round++) {
                input.putFloat(0, round).putFloat(4, 10);
                assertTrue(model.predict());
                MSTensor output = model.getOutputByTensorName("scaled");
                long address = Bridge.call("bridge_probes:address", output);
                outputs.add(output.asByteBuffer());
                assertEquals(address, Bridge.<Long>call("bridge_probes:address", output));
            }
        }
        assertEquals(List.of(bufferOf(3, 30), bufferOf(6, 30)), outputs);
    }

    @Test
    void refusals() {
        assertRefused(() -> Tensors.wrap(ByteBuffer.allocate(4), shape(1), FLOAT32), "direct");
        assertRefused(() -> Tensors.wrap(null, shape(1), FLOAT32), "null");
        assertRefused(() -> Tensors.wrap(bufferOf(1), null, FLOAT32), "null");
        assertRefused(() -> Tensors.wrap(bufferOf(1), shape(2), FLOAT32), "8 bytes", "got 4");
        assertRefused(() -> Tensors.wrap(bufferOf(1), shape(-1, -1), FLOAT32), "-1");
        assertRefused(() -> Tensors.wrap(bufferOf(1), shape(1), 99), "99");
        assertRefused(() -> Tensors.wrap(bufferOf(1, 2).position(1).limit(5), shape(1), FLOAT32), "aligned");
        assertRefused(() -> Tensors.wrap(FloatBuffer.allocate(1), shape(1), FLOAT32), "direct");
        assertRefused(() -> Tensors.wrap(bufferOf(1).asIntBuffer(), shape(1), FLOAT32), "34", "got 43");
        assertRefused(() -> Tensors.wrap(bufferOf(1).asCharBuffer(), shape(1), FLOAT32), "CharBuffer");
        assertRefused(() -> Tensors.wrap(ByteBuffer.allocateDirect(4).asFloatBuffer(), shape(1), FLOAT32),
            "LITTLE_ENDIAN", "got BIG_ENDIAN");
        assertRefused(() -> Tensors.of(bufferOf(1)), "ByteBuffer", "asFloatBuffer");
        assertRefused(() -> floats(1).to("gpu").asByteBuffer(), "cpu", "gpu");
        assertRefused(() -> new MSTensor().asByteBuffer(), "live tensor");
    }

    private static void collect() throws InterruptedException {
        System.gc();
        Thread.sleep(50);
    }
}
