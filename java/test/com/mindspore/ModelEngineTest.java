package com.mindspore;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.ModelFixtures.assertRecorded;
import static com.mindspore.ModelFixtures.context;
import static com.mindspore.ModelFixtures.file;
import static com.mindspore.ModelFixtures.input;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DeviceType;
import com.mindspore.config.ModelType;
import com.mindspore.config.RunnerConfig;
import com.mindspore.internal.Bridge;
import java.io.IOException;
import java.net.URI;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Models on mstensor's engine, and what stops or bounds a run on either back end. */
@Timeout(120)
class ModelEngineTest {
    private static final String MODELS = "tests.models.onnx_models:";
    private static final String AFFINE = "(float[2] x) => (float[2] y) <float[2] w = {2, 3}, float[2] b = {1, 1}> "
        + "{ p = Mul(x, w)  y = Add(p, b) }";
    private static final List<String> BACK_ENDS = List.of("CPUExecutionProvider", "mstensor");

    @TempDir
    private Path folder;

    private Path written(String maker, Object... arguments) throws IOException {
        return Files.write(folder.resolve("model.onnx"), Bridge.<byte[]>call(MODELS + "as_array", maker, arguments));
    }

    private static MSTensor vector(float... values) {
        return MSTensor.createTensor("", values);
    }

    private static MSTensor turns(long count) {
        return MSTensor.createTensor("turns", count);
    }

    @Test
    void gradientsAndCompiledFunctionsPassThroughRun() throws IOException {
        for (String provider : BACK_ENDS) {
            try (Model model = Model.load(written("parsed", AFFINE), new ModelOptions().providers(provider))) {
                MSTensor x = vector(5, 7);
                assertArrayEquals(new float[] {2, 3}, Tensors.grad(at -> model.run(at).get(0).sum(), x).toFloatArray());
                MSTensor forWeight = Tensors.grad(w -> model.run(Map.of("x", x), Map.of("w", w)).get("y").sum(),
                    model.getParameters().get("w"));
                assertArrayEquals(new float[] {5, 7}, forWeight.toFloatArray());
                UnaryOperator<MSTensor> compiled = Tensors.compile((MSTensor at) -> model.run(at.neg()).get(0).abs());
                assertArrayEquals(new float[] {9, 20}, compiled.apply(x).toFloatArray());
                assertEquals(List.of(provider), model.getProviders());
            }
        }
    }

    @Test
    void aWrittenWeightChangesTheModelAndIsSaved() throws IOException {
        Path path = written("parsed", AFFINE);
        try (Model model = Model.load(path, new ModelOptions().outputs("p"))) {
            assertEquals(List.of("w"), List.copyOf(model.getParameters().keySet()));
            try (MSTensor weight = model.getParameters().get("w")) {
                weight.copyFrom(new float[] {10, 20});
            }
            assertArrayEquals(new float[] {10, 40}, model.run(vector(1, 2)).get(0).toFloatArray());
            assertEquals(List.of("mstensor"), model.getProviders());
            model.save(path);
        }
        try (Model model = Model.load(path)) {
            assertArrayEquals(new float[] {11, 41}, model.run(vector(1, 2)).get(0).toFloatArray());
        }
    }

    @Test
    void dtGpuComputesOnTheEngine() {
        ModelParallelRunner runner = new ModelParallelRunner();
        RunnerConfig config = new RunnerConfig();
        try (Model model = new Model()) {
            assertTrue(model.build(file("lenet"), ModelType.MT_MINDIR, context(DeviceType.DT_GPU)));
            assertTrue(config.init(context(DeviceType.DT_GPU)) && runner.init(file("lenet"), config));
            assertEquals(List.of("mstensor"), model.getProviders(), "DT_GPU needs an adapter");
            long dispatches = Fixtures.stat("gpu_dispatches");
            assertTrue(model.getInputs().get(0).setData(input("lenet")) && model.predict());
            assertRecorded("lenet", 1, model.getOutputs().get(0));
            MSTensor output = runner.run(model.getInputs().get(0).to(DEVICE)).get(0);
            assertRecorded("lenet", 1, output);
            assertTrue(output.device().startsWith("gpu") && Fixtures.stat("gpu_dispatches") > dispatches);
        } finally {
            runner.free();
        }
    }

    @Test
    void optionsAndRefusalsHaveTheirTypes() throws IOException {
        Path path = written("only_for_onnx_runtime");
        assertThrows(ModelFileException.class, () -> Model.load(path, new ModelOptions().providers("mstensor")));
        assertRefused(() -> Model.load(path, new ModelOptions().providers("CUDAExecutionProvider")), "CUDA");
        ModelOptions options = new ModelOptions().providerOptions(BACK_ENDS.get(0), Map.of("use_arena", "1"));
        assertThrows(TensorArgumentException.class, () -> Model.load(path, options));
        Model model = Model.load(path, options.providers(BACK_ENDS.get(0)).warmUp(Map.of("x", new int[] {4, 2})));
        assertThrows(ModelFileException.class, model::getParameters);
        model.close();
        assertThrows(TensorStateException.class, model::run);
        assertRefused(() -> Model.load(path, options.warmUp(Map.of("x", new int[] {4, 3}))), "(4, 3)");
    }

    @Test
    void listsOfStringsGoInAndOut() throws IOException {
        String text = "(string[n] text) => (float[n] y, string[n] same) { y = Cast<to=1>(text) same = Identity(text) }";
        try (Model model = Model.load(written("parsed", text))) {
            Map<String, Object> outputs = model.runValues(Map.of("text", List.of("1.5", "2")));
            assertArrayEquals(new float[] {1.5f, 2}, ((MSTensor) outputs.get("y")).toFloatArray());
            assertEquals(List.of("1.5", "2"), outputs.get("same"));
        }
    }

    @Test
    void aModelInAJarTakesTheJarsWeights() throws IOException {
        Bridge.call(MODELS + "write_with_weights_beside", AFFINE, folder.toString());
        URI jar = URI.create("jar:" + folder.resolve("models.jar").toUri());
        try (FileSystem files = FileSystems.newFileSystem(jar, Map.of("create", "true"))) {
            Path inside = Files.copy(folder.resolve("model.onnx"), files.getPath("model.onnx"));
            assertThrows(ModelFileException.class, () -> Model.load(inside));
            Files.move(folder.resolve("weights"), files.getPath("weights"));
            for (String provider : BACK_ENDS) {
                try (Model model = Model.load(inside, new ModelOptions().providers(provider))) {
                    assertArrayEquals(new float[] {3, 7}, model.run(vector(1, 2)).get(0).toFloatArray());
                }
            }
        }
    }

    @Test
    void litesInputsReadMinusOneUntilResizedAndPredictRereadsTheirArrays() throws IOException {
        String path = written("parsed", "(float[n,2] x) => (float[n,2] y) { y = Neg(x) }").toString();
        try (Model model = new Model()) {
            assertTrue(model.build(path, ModelType.MT_MINDIR, context(DeviceType.DT_CPU)));
            MSTensor input = model.getInputByTensorName("x");
            MSTensor output = model.getOutputs().get(0);
            assertArrayEquals(new int[] {-1, 2}, input.getShape());
            assertTrue(model.resize(model.getInputs(), new int[][] {{1, 2}}));
            assertArrayEquals(new int[] {1, 2}, input.getShape());
            float[] frame = new float[2];
            assertTrue(input.setData(frame));
            for (int number = 1; number < 3; number++) {
                frame[0] = number;
                assertTrue(model.predict());
                assertEquals(-number, output.toFloatArray()[0]);
            }
            frame[0] = 3;
            assertTrue(input.setData(bufferOf(8, 9)) && model.predict());
            assertArrayEquals(new float[] {-8, -9}, output.toFloatArray());
            float[] large = new float[1 << 20];
            assertTrue(model.resize(List.of(input), new int[][] {{large.length / 2, 2}}) && input.setData(large));
            for (int number = 1; number < 3; number++) {
                large[5] = number;
                assertTrue(model.predict());
                assertEquals(-number, output.toFloatArray()[5]);
            }
        }
    }

    @Test
    void anInterruptOrATimeoutStopsARun() throws Exception {
        Path path = written("endless");
        for (String provider : BACK_ENDS) {
            ModelOptions options = new ModelOptions().providers(provider).warmUp(Map.of());
            try (Model model = Model.load(path, options);
                 Model hurried = Model.load(path, options.timeout(Duration.ofMillis(200)))) {
                assertTrue(assertThrows(CancelledException.class, () -> hurried.run(turns(1L << 50))).isTimeout());
                BlockingQueue<String> outcomes = new ArrayBlockingQueue<>(1);
                Thread caller = started(() -> model.run(turns(1L << 50)), outcomes);
                Thread.sleep(200);
                caller.interrupt();
                assertEquals("CancelledException, interrupted", outcomes.take());
                assertEquals(1, model.run(turns(1)).get(0).toFloatArray()[0]);
            }
        }
    }

    @Test
    void aRunnersQueueIsBoundedAndItsWaitsEnd() throws Exception {
        RunnerConfig config = new RunnerConfig();
        config.setWorkersNum(1);
        config.setQueueLimit(1);
        ModelParallelRunner runner = new ModelParallelRunner();
        assertTrue(runner.init(written("endless").toString(), config));
        runner.warmUp(Map.of());
        BlockingQueue<String> outcomes = new ArrayBlockingQueue<>(3);
        Runnable request = () -> runner.run(turns(1L << 50));
        List<Thread> callers = List.of(started(request, outcomes), started(request, outcomes),
            started(request, outcomes));
        assertEquals("QueueFullException", outcomes.take(), "one computes, one waits, and one finds no room");
        callers.forEach(Thread::interrupt);
        assertEquals("CancelledException, interrupted", outcomes.take());
        assertEquals("CancelledException, interrupted", outcomes.take());
        assertEquals(1, runner.run(turns(1)).get(0).toFloatArray()[0]);
        runner.free();

        config.setTimeout(Duration.ofMillis(100));
        assertTrue(runner.init(written("endless").toString(), config));
        assertTrue(assertThrows(CancelledException.class, request::run).isTimeout());
        runner.free();
    }

    private static Thread started(Runnable work, BlockingQueue<String> outcomes) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (MSTensorException e) {
                outcomes.add(e.getClass().getSimpleName() + (Thread.interrupted() ? ", interrupted" : ""));
            }
        });
        thread.start();
        return thread;
    }
}
