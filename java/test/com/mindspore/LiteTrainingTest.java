package com.mindspore;

import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.context;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.config.TrainCfg;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** MindSpore Lite's training API, on two dense layers that take 8 rows of 5 numbers and tell 3 classes apart. */
class LiteTrainingTest {
    private static final String FILE =
        Path.of(ModelFixtures.file("lenet")).resolve("../../../training/dropout/model").normalize().toString();
    private static final int[] LABELS = {0, 1, 2, 0, 1, 2, 0, 1};

    private final Model model = new Model();
    private final Graph graph = new Graph();
    private final MSContext cpu = context(DeviceType.DT_CPU);
    private final float[] rows = new float[40];

    @BeforeEach
    void load() {
        assertTrue(graph.load(FILE));
        for (int row = 0; row < LABELS.length; row++) {
            rows[5 * row + LABELS[row]] = 2;
        }
    }

    @AfterEach
    void free() {
        model.free();
        graph.free();
    }

    private float[] predicted(Model from) {
        assertTrue(from.setTrainMode(false) && from.getInputs().get(0).setData(rows) && from.predict());
        return from.getOutputs().get(0).getFloatData();
    }

    @Test
    void trainsAndExportsWhatItLearned(@TempDir Path folder) {
        TrainCfg settings = new TrainCfg();
        assertTrue(settings.init() && model.build(graph, cpu, settings));
        settings.free();
        graph.free();
        assertFalse(model.getTrainMode());
        assertEquals(24, predicted(model).length);
        assertTrue(model.setupVirtualBatch(2, 0.05f, -1) && model.setTrainMode(true) && model.getTrainMode());
        assertFails(model::runStep, "setData");
        assertTrue(model.getInputs().get(1).setData(LABELS));
        for (int step = 0; step < 200; step++) {
            assertTrue(model.runStep());
        }
        assertEquals(1, model.getOutputs().get(0).elementsNum());

        float[] scores = predicted(model);
        for (int at = 0; at < scores.length; at++) {
            assertTrue(scores[at] <= scores[at / 3 * 3 + LABELS[at / 3]], Arrays.toString(scores));
        }
        assertTrue(model.export(folder + "/served", 0, true, null));
        assertTrue(model.export(folder + "/resumed.ms", 0, false, new ArrayList<>()));
        try (Model served = new Model(); Model resumed = new Model()) {
            assertTrue(served.build(folder + "/served.ms", ModelType.MT_MINDIR, cpu));
            assertArrayEquals(scores, predicted(served), 1e-4f);
            assertTrue(graph.load(folder + "/resumed.ms") && resumed.build(graph, cpu, null));
            assertArrayEquals(scores, predicted(resumed));
        }
    }

    @Test
    void modelsOfOneGraphHaveTheirOwnFeatureMaps(@TempDir Path folder) throws IOException {
        try (Model other = new Model()) {
            assertTrue(model.build(graph, cpu, null) && other.build(graph, cpu, new TrainCfg()));
            MSTensor weight = model.getFeatureMaps().get(0);
            MSTensor zeros = MSTensor.createTensor(weight.tensorName(), DataType.kNumberTypeFloat32, weight.getShape(),
                ByteBuffer.allocateDirect((int) weight.size()));
            assertTrue(model.updateFeatureMaps(List.of(zeros)));
            assertArrayEquals(new float[30], weight.getFloatData());
            assertFalse(Arrays.equals(new float[30], other.getFeatureMaps().get(0).getFloatData()));
        }
        assertTrue(model.exportWeightsCollaborateWithMicro(folder + "/weights", true, false, List.of()));
        assertEquals(4 * (30 + 6 + 18 + 3), Files.size(folder.resolve("weights")));
    }

    @Test
    void misuseAnswersFalseWithTheCause(@TempDir Path folder) {
        assertFails(() -> model.setTrainMode(true), "never built");
        assertFails(() -> model.build(FILE + ".ms", ModelType.MT_MINDIR, cpu), "Graph.load");
        assertFails(() -> model.build(new Graph(), cpu, null), "loaded graph");
        assertFails(() -> model.build(graph, new MSContext(), null), "device");
        TrainCfg settings = new TrainCfg();
        assertFails(() -> settings.addMixPrecisionCfg(true, 1, 1), "init");
        assertTrue(settings.init("criterion") && settings.addMixPrecisionCfg(true, 0, 1));
        assertFails(() -> model.build(graph, cpu, settings), "loss scale");
        assertTrue(model.build(graph, cpu, null));
        assertFails(() -> model.build(graph, cpu, null), "yet to be built");
        assertFails(() -> model.setLearningRate(-1), "0 or more");
        assertFails(() -> model.updateFeatureMaps(null), "null");
        assertFails(() -> model.updateFeatureMaps(List.of()), "none");
        assertFails(() -> model.export(null, 0, true, null), "name of a file");
        assertFails(() -> model.export(folder.toString(), 0, true, null), "path of a file");
        assertFails(() -> model.exportWeightsCollaborateWithMicro(folder + "/w", false, false, List.of()), "Micro");
        assertThrows(NullPointerException.class, () -> model.exportWeightsCollaborateWithMicro("w", true, false, null));
        assertTrue(model.setTrainMode(true) && model.getInputs().get(0).setData(rows));
        assertTrue(model.getInputs().get(1).setData(new int[] {0, 0, 0, 0, 0, 0, 0, 3}));
        assertFails(model::runStep, "class labels");
    }
}
