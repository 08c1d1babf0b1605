package com.mindspore;

import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.assertRecorded;
import static com.mindspore.ModelFixtures.context;
import static com.mindspore.ModelFixtures.file;
import static com.mindspore.ModelFixtures.input;
import static com.mindspore.ModelFixtures.logOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DeviceType;
import com.mindspore.config.ModelType;
import com.mindspore.internal.Bridge;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Small inputs and outputs cross with {@code predict}, and nothing but the time shows it. */
class LitePortsTest {
    private static final boolean IS_MIRRORED = !"false".equals(System.getProperty("mstensor.fastpath"));

    private final Model model = new Model();
    private final float[] image = input("lenet");
    private final float[] blank = new float[image.length];
    private MSTensor in;
    private MSTensor out;

    @BeforeEach
    void build() {
        assertTrue(model.build(file("lenet"), ModelType.MT_MINDIR, context(DeviceType.DT_CPU)));
        in = model.getInputs().get(0);
        out = model.getOutputs().get(0);
    }

    @AfterEach
    void free() {
        model.free();
    }

    private void assertPredictsTheImage() {
        assertTrue(model.predict());
        assertRecorded("lenet", 1, out);
    }

    private static ByteBuffer bytesOf(float[] values) {
        ByteBuffer bytes = ByteBuffer.allocate(Float.BYTES * values.length).order(ByteOrder.nativeOrder());
        bytes.asFloatBuffer().put(values);
        return bytes;
    }

    @Test
    void aPredictionTakesOneCrossing() {
        long before = Bridge.call("bridge_probes:calls_so_far");
        for (int round = 0; round < 100; round++) {
            assertTrue((round % 2 == 0 ? in.setData(blank) : in.setData(bytesOf(image))) && model.predict());
            assertEquals(10, out.getFloatData().length);
        }
        long calls = Bridge.<Long>call("bridge_probes:calls_so_far") - before;
        assertEquals(IS_MIRRORED && Fixtures.DEVICE.equals("cpu"), calls < 150, calls + " calls");
        assertRecorded("lenet", 1, out);
    }

    @Test
    void everyGetterGivesItsOwnCopyOfTheOutput() {
        in.setData(image);
        assertTrue(model.predict());
        Arrays.fill(out.getFloatData(), 0);
        float[] copied = new float[10];
        out.copyTo(copied);
        assertArrayEquals(bytesOf(copied).array(), out.getByteData());
        assertArrayEquals(copied, model.getOutputByTensorName(out.tensorName()).toFloatArray());
        assertRecorded("lenet", 1, out);
        assertEquals(copied[3], out.toDoubleArray()[3]);
    }

    @Test
    void anInputsValueShowsThroughEveryOtherHandleAndView() {
        in.setData(image);
        assertArrayEquals(image, model.getInputs().get(0).getFloatData());
        MSTensor view = model.getInputs().get(0).reshape(-1);
        assertArrayEquals(image, view.getFloatData());
        in.setData(blank);
        assertArrayEquals(blank, view.getFloatData());
        view.copyFrom(image);
        assertArrayEquals(image, in.getFloatData());
        assertPredictsTheImage();
    }

    @Test
    void aWrapperFromThePointerSeesTheInputAndCanWriteTheOutput() {
        in.setData(image);
        assertArrayEquals(image, new MSTensor(in.getMSTensorPtr()).getFloatData());
        assertPredictsTheImage();
        new MSTensor(model.getOutputs().get(0).getMSTensorPtr()).copyFrom(new float[10]);
        assertArrayEquals(new float[10], out.getFloatData());
    }

    @Test
    void anArrayIsReadAgainUntilAnotherWrite() {
        in.setData(blank);
        assertTrue(model.predict());
        System.arraycopy(image, 0, blank, 0, image.length);
        assertPredictsTheImage();
        ByteBuffer bytes = bytesOf(image);
        assertTrue(in.setData(bytes));
        assertEquals(0, bytes.position());
        Arrays.fill(bytes.array(), (byte) 0);
        Arrays.fill(blank, 1);
        assertPredictsTheImage();
        in.setData(blank);
        in.copyFrom(image);
        Arrays.fill(blank, 2);
        assertPredictsTheImage();
    }

    @Test
    void aRefusedWriteAndAnInterruptedRunLoseNothing() {
        in.setData(image);
        Thread.currentThread().interrupt();
        logOf(() -> assertFalse(model.predict()));
        assertTrue(Thread.interrupted());
        assertFails(() -> in.setData(new int[image.length]), "int32");
        assertFails(() -> in.setData(new float[3]), "784");
        assertPredictsTheImage();
    }

    @Test
    void resizingKeepsTheInputAndResizesTheOutput() {
        in.setData(image);
        assertTrue(model.predict());
        in.setData(image);
        assertTrue(model.resize(List.of(model.getInputs().get(0)), new int[][] {{2, 28, 28, 1}}));
        assertArrayEquals(Arrays.copyOf(image, 2 * image.length), in.getFloatData());
        assertEquals(20, out.getFloatData().length);
    }

    @Test
    void nothingIsServedOnceFreed() {
        in.setData(image);
        assertTrue(model.predict());
        MSTensor other = model.getOutputs().get(0);
        other.free();
        assertThrows(TensorStateException.class, other::toFloatArray);
        assertRecorded("lenet", 1, out);
        in.setData(blank);
        model.free();
        assertThrows(TensorStateException.class, out::toFloatArray);
        assertFails(() -> in.setData(image), "freed");
    }

    @Test
    void aRunOnAnotherThreadUndoesNoLaterWrite() {
        in.setData(blank);
        CompletableFuture<Boolean> run = CompletableFuture.supplyAsync(model::predict);
        in.copyFrom(image);
        assertTrue(run.join());
        assertPredictsTheImage();
    }
}
