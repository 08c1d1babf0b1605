package com.mindspore;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.context;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.internal.Bridge;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ModelTest {
    private static final String MODELS = "tests.models.onnx_models:";

    private static Path scaler;

    @BeforeAll
    static void writeModel(@TempDir Path folder) throws IOException {
        scaler = Files.write(folder.resolve("scaler.onnx"), Bridge.<byte[]>call(MODELS + "scaler_bytes"));
    }

    @Test
    void aLiteProgramOfTheUsualForm() {
        Model model = new Model();
        assertTrue(model.build(scaler.toString(), ModelType.MT_ONNX, context(DeviceType.DT_CPU)));
        assertEquals(List.of("scaled", "positive"), model.getOutputTensorNames());
        assertTrue(model.getInputByTensorName("factor").setData(new long[] {3}));
        for (int round = 1; round < 3; round++) {
            MSTensor input = model.getInputs().get(0);
            assertEquals(DataType.kNumberTypeFloat32, input.getDataType());
            assertTrue(input.setData(bufferOf(round, 10)));
            assertTrue(model.predict());
            MSTensor output = model.getOutputByTensorName("scaled");
            assertArrayEquals(new float[] {3 * round, 30}, output.getFloatData());
            input.free();
            output.free();
        }
        MSTensor output = model.getOutputs().get(0);
        model.free();
        model.free();
        assertDead(output);
        assertFails(model::predict, "freed");
    }

    @Test
    void handlesFollowResizeAndPredict() throws IOException {
        // Not in a @TempDir, which Windows could not delete while the file is mapped.
        Path copy = Files.write(Files.createTempFile("scaler", ".onnx"), Files.readAllBytes(scaler));
        try (Model model = new Model(); FileChannel file = FileChannel.open(copy, StandardOpenOption.DELETE_ON_CLOSE)) {
            // This build of ONNX Runtime has no NPU, so the CPU takes over.
            assertTrue(model.build(file.map(FileChannel.MapMode.READ_ONLY, 0, file.size()), ModelType.MT_ONNX,
                context(DeviceType.DT_NPU)));
            List<MSTensor> inputs = model.getInputs();
            List<MSTensor> outputs = model.getOutputs();
            assertTrue(model.resize(inputs, new int[][] {{2, 2}, {1}}));
            assertArrayEquals(new int[] {2, 2}, inputs.get(0).getShape());
            assertArrayEquals(new int[] {2, 2}, outputs.get(0).getShape());
            assertTrue(inputs.get(0).setData(new float[] {1, 0, 3, 4}) && inputs.get(1).setData(new long[] {2}));
            assertTrue(model.predict());
            assertArrayEquals(new float[] {2, 0, 6, 8}, outputs.get(0).getFloatData());
            assertArrayEquals(new int[] {2, 3}, outputs.get(1).getShape());
        }
    }

    @Test
    void runTakesAndGivesTheCallersTensors() {
        MSTensor x = MSTensor.createTensor("x", new float[][] {{1, 2}, {3, 4}});
        List<MSTensor> outputs;
        try (Model model = Model.load(scaler)) {
            outputs = model.run(x, MSTensor.createTensor("factor", new long[] {2}));
            assertRefused(model::run, "2 inputs", "got 0");
            assertRefused(() -> model.run(x, x), "int64", "float32");
        }
        assertArrayEquals(new float[] {2, 4, 6, 8}, outputs.get(0).getFloatData());
        assertTrue(outputs.get(0).device().startsWith(DEVICE));
        assertRefused(() -> Model.load(Path.of("absent.onnx")), "absent.onnx");
    }

    @Test
    void liteMethodsLogAndRefuse(@TempDir Path folder) throws IOException {
        Model model = new Model();
        MSContext context = context(DeviceType.DT_CPU);
        String lite = Files.write(folder.resolve("model.ms"), new byte[] {32, 0, 0, 0, 'M', 'S', 'L', '2'}).toString();
        assertFails(() -> model.build(lite, ModelType.MT_MINDIR, context), "model.ms");
        assertFails(() -> model.build(lite, ModelType.MT_ONNX, context), "model.ms");
        assertFails(() -> model.build("absent.onnx", ModelType.MT_ONNX, context), "absent.onnx");
        assertFails(() -> model.build(scaler.toString(), ModelType.MT_ONNX, null), "null");
        assertFails(() -> !model.getInputs().isEmpty(), "never built");
        assertTrue(model.build(scaler.toString(), ModelType.MT_ONNX, context));
        assertTrue(model.build(scaler.toString(), ModelType.MT_ONNX, new MSContext()));
        assertFails(() -> model.getInputByTensorName("y") != null, "'y'");
        assertFails(() -> model.resize(model.getInputs(), new int[][] {{2, 3}, {1}}), "(2, 3)");
        assertFails(() -> model.resize(model.getInputs(), new int[][] {null, {1}}), "integers");
        assertFails(() -> model.resize(null, null), "null");
        assertNull(model.getOutputByTensorName(null));
    }

    @Test
    void runGoesByNames() {
        MSTensor x = MSTensor.createTensor("x", new float[][] {{1, 2}});
        MSTensor factor = MSTensor.createTensor("factor", new long[] {3});
        try (Model model = Model.load(scaler)) {
            assertArrayEquals(new float[] {3, 6}, model.run(factor, x).get(0).getFloatData());
            Map<String, MSTensor> outputs = model.run(Map.of("x", x.neg(), "factor", factor));
            assertEquals(List.of("scaled", "positive"), List.copyOf(outputs.keySet()));
            assertArrayEquals(new float[] {-3, -6}, outputs.get("scaled").getFloatData());
            assertRefused(() -> model.run(Map.of("x", x)), "['x', 'factor']", "got ['x']");
            assertRefused(() -> model.run(Map.of()), "['x', 'factor']");
            assertRefused(() -> model.run(factor, MSTensor.createTensor("y", 1f)), "got ['factor', 'y']");
        }
    }

    @Test
    void loadTakesOptionsAndTellsWhatTheFileDeclares() {
        try (Model model = Model.load(scaler, new ModelOptions().threads(1).device(Device.CPU))) {
            assertEquals("cpu", model.getInputs().get(0).device());
            assertEquals(List.of("CPUExecutionProvider"), model.getProviders());
            assertEquals(List.of("x", "factor"), List.copyOf(model.getInputShapes().keySet()));
            assertArrayEquals(new int[] {-1, 2}, model.getInputShapes().get("x"));
            assertArrayEquals(new int[] {2, -1}, model.getOutputShapes().get("positive"));
            assertEquals(Map.of("purpose", "test"), model.getMetadata());
        }
        try (Model model = Model.load(scaler, new ModelOptions().device("gpu").providers("CPUExecutionProvider"))) {
            assertTrue(model.getInputs().get(0).device().startsWith("gpu"));
            assertEquals(List.of("CPUExecutionProvider"), model.getProviders());
        }
        assertRefused(() -> Model.load(scaler, new ModelOptions().threads(-1)), "threads", "-1");
        assertRefused(() -> Model.load(null), "a path", "null");
    }

    @Test
    void aPathInAJarIsNotTheSameNamedFileOnDisk(@TempDir Path folder) throws IOException {
        URI jar = URI.create("jar:" + folder.resolve("models.jar").toUri());
        try (FileSystem files = FileSystems.newFileSystem(jar, Map.of("create", "true"))) {
            Path inside = files.getPath(scaler.toString());
            assertRefused(() -> Model.load(inside), "models.jar", "NoSuchFile");
            Files.createDirectories(inside.getParent());
            try (Model model = Model.load(Files.write(inside, Bridge.<byte[]>call(MODELS + "node_named")))) {
                assertEquals(List.of("first", "second"), model.getOutputTensorNames());
                assertEquals("second", model.getOutputsByNodeName("halves").get(1).tensorName());
            }
        }
    }

    @Test
    void forgottenHandlesCauseNoCollections(@TempDir Path folder) throws IOException {
        try (Model model = Model.load(Files.write(folder.resolve("a"), Bridge.<byte[]>call(MODELS + "large_ports")))) {
            long before = fullCollections();
            for (int frame = 0; frame < 1000; frame++) {
                assertEquals(model.getInputs().get(0).size(), model.getOutputs().get(0).size());
            }
            assertEquals(before, fullCollections());
        }
    }

    private static long fullCollections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
            .filter(collector -> collector.getName().matches(".*(Old|MarkSweep).*"))
            .mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
    }

    @Test
    void aPredictionOnTheCpuMovesNothingToOrFromAGpu(@TempDir Path folder) throws IOException {
        String file = Files.write(folder.resolve("a"), Bridge.<byte[]>call(MODELS + "large_ports")).toString();
        float[] values = Fixtures.counting(3 * 640 * 640);
        ModelParallelRunner runner = new ModelParallelRunner();
        try (Model model = Model.load(Path.of(file))) {
            assertTrue(runner.init(file));
            long before = Bridge.call("model_probes:transfers");
            assertTrue(model.getInputs().get(0).setData(values) && model.predict());
            assertEquals(-7, model.getOutputs().get(0).getFloatData()[7]);
            List<MSTensor> outputs = new ArrayList<>();
            MSTensor own = MSTensor.createTensor("x", DataType.kNumberTypeFloat32, new int[] {1, 3, 640, 640},
                bufferOf(values));
            assertTrue(runner.predict(List.of(own), outputs));
            assertEquals(-7, outputs.get(0).getFloatData()[7]);
            assertEquals(before, Bridge.<Long>call("model_probes:transfers"));
            assertEquals(7, outputs.get(0).neg().getFloatData()[7]);
            assertEquals(before + (DEVICE.equals("gpu") ? 2 : 0), Bridge.<Long>call("model_probes:transfers"));
        } finally {
            runner.free();
        }
    }

    @Test
    void miniLmGivesWhatOnnxRuntimeGivesInPython() {
        List<String> sentences = List.of("a cat sat on the mat", "the kitten lay on a small rug", "markets fell");
        long[] ids = Bridge.call(MODELS + "minilm_ids", sentences);
        int rows = sentences.size();
        int[] shape = {rows, ids.length / rows};
        List<float[]> expected = Bridge.call(MODELS + "minilm_reference", ids, rows);
        try (Model model = new Model()) {
            assertTrue(model.build(Bridge.<String>call(MODELS + "minilm_file", "onnx/model.onnx"), ModelType.MT_ONNX,
                context(DeviceType.DT_CPU)));
            assertTrue(model.resize(model.getInputs(), new int[][] {shape, shape, shape}));
            MSTensor mask = model.getInputByTensorName("attention_mask");
            assertTrue(mask.setData(Arrays.stream(ids).map(Long::signum).toArray()));
            assertTrue(model.getInputByTensorName("input_ids").setData(ids));
            assertTrue(model.predict());
            MSTensor states = model.getOutputByTensorName("last_hidden_state");
            assertArrayEquals(new int[] {rows, shape[1], 384}, states.getShape());
            assertArrayEquals(expected.get(0), states.getFloatData(), 1e-5f);

            long dispatches = Fixtures.stat("gpu_dispatches");
            MSTensor weights = mask.astype(DataType.kNumberTypeFloat32).expandDims(2);
            MSTensor means = states.mul(weights).sum(1).div(weights.sum(1));
            assertArrayEquals(expected.get(1), means.getFloatData(), 1e-5f);
            assertEquals(DEVICE.equals("gpu"), Fixtures.stat("gpu_dispatches") > dispatches);
        }
    }
}
