package com.mindspore;

import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.assertRecorded;
import static com.mindspore.ModelFixtures.context;
import static com.mindspore.ModelFixtures.file;
import static com.mindspore.ModelFixtures.input;
import static com.mindspore.ModelFixtures.logOf;
import static com.mindspore.ModelFixtures.repeated;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.config.TrainCfg;
import java.io.IOException;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** MindSpore Lite's own files, through its own API. */
class LiteModelTest {
    private final Model model = new Model();
    private final MSContext cpu = context(DeviceType.DT_CPU);

    @AfterEach
    void free() {
        model.free();
    }

    private void assertRuns(String sample) {
        MSTensor input = model.getInputs().get(0);
        assertTrue(input.setData(input(sample)));
        input.free();
        assertTrue(model.runStep());
        assertRecorded(sample, 1, model.getOutputs().get(0));
        model.free();
    }

    private static MappedByteBuffer mapped(String sample) throws IOException {
        try (FileChannel channel = FileChannel.open(Path.of(file(sample)))) {
            return channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size());
        }
    }

    @Test
    void everyWayOfBuildingOpensBothFormats() throws IOException {
        for (String sample : List.of("lenet", "mindir_lite_resnet")) {
            assertTrue(model.build(file(sample), ModelType.MT_MINDIR, cpu));
            assertRuns(sample);
            assertTrue(model.build(mapped(sample), ModelType.MT_MINDIR_LITE, cpu));
            assertRuns(sample);
            assertTrue(model.build(file(sample), ModelType.MT_MINDIR, cpu, new char[0], "", ""));
            assertRuns(sample);
            assertTrue(model.build(mapped(sample), ModelType.MT_MINDIR, cpu, new char[0], "", ""));
            assertRuns(sample);
            Graph graph = new Graph();
            assertTrue(graph.load(file(sample)));
            assertNotEquals(0, graph.getGraphPtr());
            assertTrue(model.build(graph, cpu, null));
            graph.free();
            assertEquals(0, graph.getGraphPtr());
            assertRuns(sample);
            assertFails(() -> model.build(graph, cpu, null), "freed");
        }
    }

    @Test
    void portsHaveLitesNamesFormatAndQuantisation() {
        assertTrue(model.build(file("tfl_int8_io"), ModelType.MT_MINDIR, cpu));
        MSTensor image = model.getInputByTensorName("image");
        assertEquals(DataType.kNumberTypeInt8, image.getDataType());
        assertEquals(Format.NHWC, image.getFormat());
        assertEquals(1, image.getQuantParams().size());
        assertEquals(1, model.getOutputByTensorName("Identity").getQuantParams().size());
    }

    @Test
    void outputsAreFoundByTheirNode() {
        assertTrue(model.build(file("lenet"), ModelType.MT_MINDIR, cpu));
        assertEquals("prob", model.getOutputsByNodeName("Softmax_23").get(0).tensorName());
        assertFails(() -> !model.getOutputsByNodeName("absent").isEmpty(), "'absent'");
        logOf(() -> assertNull(model.getOutputsByNodeName(null)));
    }

    @Test
    void aStaticModelResizesOrStaysAsItWas() {
        assertTrue(model.build(file("resnet"), ModelType.MT_MINDIR, cpu));
        List<MSTensor> inputs = model.getInputs();
        MSTensor output = model.getOutputs().get(0);
        assertTrue(model.resize(inputs, new int[][] {{3, 40, 32, 3}}));
        assertFails(() -> model.resize(inputs, new int[][] {{1, 40, 32, 4}}), "(1, 40, 32, 4)");
        assertFails(() -> model.resize(inputs, new int[][] {{0, 40, 32, 3}}), "1 or more");
        assertArrayEquals(new int[] {3, 10}, output.getShape());
        assertTrue(inputs.get(0).setData(repeated(input("resnet"), 3)) && model.predict());
        assertRecorded("resnet", 3, output);
    }

    @Test
    void misuseIsRefusedAsInLite(@TempDir Path folder) throws IOException {
        String lenet = file("lenet");
        assertFails(() -> model.build(lenet, ModelType.MT_MINDIR, new MSContext()), "addDeviceInfo");
        assertFails(() -> model.build(lenet, 9, cpu), "got 9");
        assertTrue(model.build(lenet, ModelType.MT_MINDIR, cpu));
        assertFails(() -> model.build(lenet, ModelType.MT_MINDIR, cpu), "free it first");
        assertFails(model::predict, "['image']");
        assertRuns("lenet");
        String text = Files.writeString(folder.resolve("text.ms"), "no model").toString();
        assertFails(() -> new Graph().load(text), "text.ms");
        assertFails(() -> new Graph().load(null), "null");
    }

    @Test
    void settingsForLitesOwnRuntimeAreIgnoredAloud(@TempDir Path folder) throws IOException {
        String settings = Files.writeString(folder.resolve("lite.cfg"), "[execution_plan]\n").toString();
        assertTrue(logOf(() -> assertTrue(model.loadConfig(settings))).contains("change nothing"));
        assertTrue(logOf(() -> assertTrue(model.updateConfig("a", new HashMap<>(Map.of("b", "c"))))).contains("[b]"));
        assertFails(() -> model.loadConfig("absent.cfg"), "absent.cfg");
        assertFails(() -> model.updateConfig(null, null), "null");
    }

    @Test
    void trainingOfAnInferenceModelDecryptionAndAscendAnswerFalseWithTheCause() throws IOException {
        MappedByteBuffer buffer = mapped("lenet");
        char[] key = "0123456789abcdef".toCharArray();
        assertFails(() -> model.build(file("lenet"), ModelType.MT_MINDIR, cpu, key, "AES-GCM", ""), "decrypting");
        assertFails(() -> model.build(buffer, ModelType.MT_MINDIR, cpu, key, "AES-GCM", ""), "decrypting");
        assertFails(() -> model.build(buffer, ModelType.MT_MINDIR, context(DeviceType.DT_ASCEND)), "Ascend");
        Graph graph = new Graph();
        TrainCfg training = new TrainCfg();
        assertTrue(graph.load(file("lenet")) && training.init());
        assertTrue(model.build(graph, cpu, training));
        assertFails(() -> model.setTrainMode(true), "training");
        assertFails(() -> model.setLearningRate(1), "training");
        assertFails(() -> model.setupVirtualBatch(2, 1, 1), "training");
        assertFails(() -> model.updateFeatureMaps(List.of()), "training");
        assertFails(() -> !model.getFeatureMaps().isEmpty(), "training");
        assertFails(() -> model.export("out.ms", 0, true, null), "training");
        assertFails(() -> model.exportWeightsCollaborateWithMicro("out.bin", true, false, null), "training");
        assertTrue(model.setTrainMode(false));
        assertFalse(model.getTrainMode());
        assertRuns("lenet");
    }
}
