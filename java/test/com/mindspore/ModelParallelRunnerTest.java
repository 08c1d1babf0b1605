package com.mindspore;

import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.ModelFixtures.assertFails;
import static com.mindspore.ModelFixtures.assertRecorded;
import static com.mindspore.ModelFixtures.context;
import static com.mindspore.ModelFixtures.file;
import static com.mindspore.ModelFixtures.input;
import static com.mindspore.ModelFixtures.repeated;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.config.DeviceType;
import com.mindspore.config.RunnerConfig;
import com.mindspore.internal.Bridge;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class ModelParallelRunnerTest {
    private static final String SAMPLE = "resnet";

    private final ModelParallelRunner runner = new ModelParallelRunner();
    private final ExecutorService callers = Executors.newCachedThreadPool();

    @BeforeEach
    void init() {
        RunnerConfig config = new RunnerConfig();
        assertTrue(config.init(context(DeviceType.DT_CPU)));
        config.setWorkersNum(2);
        assertEquals(0, runner.getModelParallelRunnerPtr());
        assertTrue(runner.init(file(SAMPLE), config));
        config.free();
    }

    @AfterEach
    void free() {
        Bridge.call("model_probes:open_gate");
        callers.shutdown();
        runner.free();
    }

    private static List<MSTensor> request(int batch) {
        return List.of(MSTensor.createTensor("any name", DataType.kNumberTypeFloat32, new int[] {batch, 40, 32, 3},
            bufferOf(repeated(input(SAMPLE), batch))));
    }

    private void serve(int batch) {
        List<MSTensor> outputs = new ArrayList<>();
        assertTrue(runner.predict(request(batch), outputs));
        assertEquals("logits", outputs.get(0).tensorName());
        assertRecorded(SAMPLE, batch, outputs.get(0));
    }

    @Test
    void manyThreadsSendBatchesOfAnySize() throws Exception {
        List<Future<?>> requests = new ArrayList<>();
        for (int number = 0; number < 24; number++) {
            int batch = 1 + number % 4;
            requests.add(callers.submit(() -> serve(batch)));
        }
        for (Future<?> request : requests) {
            request.get();
        }
    }

    @Test
    void asManyRunAtOnceAsThereAreWorkersAndFreeWaitsForThem() throws Exception {
        Bridge.call("model_probes:close_gate");
        List<Future<?>> requests = new ArrayList<>();
        for (int number = 0; number < 4; number++) {
            requests.add(callers.submit(() -> runner.predict(request(1), new ArrayList<>())));
        }
        while (Bridge.<List<Long>>call("model_probes:at_gate").get(0) < 2) {
            Thread.sleep(10);
        }
        Thread.sleep(300);
        Future<?> freeing = callers.submit(runner::free);
        assertThrows(TimeoutException.class, () -> freeing.get(200, TimeUnit.MILLISECONDS));
        assertEquals(List.of(2L, 1L), Bridge.call("model_probes:at_gate"), "two runs, on one set of weights");
        Bridge.call("model_probes:open_gate");
        freeing.get();
        int served = 0;
        for (Future<?> request : requests) {
            served += request.get().equals(true) ? 1 : 0;
        }
        assertTrue(served >= 2);
        assertEquals(0, runner.getModelParallelRunnerPtr());
        assertFails(() -> runner.predict(request(1), new ArrayList<>()), "freed");
        assertFails(() -> !runner.getInputs().isEmpty(), "freed");
    }

    @Test
    void itFillsTheCallersOutputs() {
        List<MSTensor> inputs = runner.getInputs();
        List<MSTensor> outputs = runner.getOutputs();
        assertTrue(inputs.get(0).setData(input(SAMPLE)));
        assertArrayEquals(new float[40 * 32 * 3], runner.getInputs().get(0).getFloatData());
        assertTrue(runner.predict(inputs, List.copyOf(outputs)));
        assertRecorded(SAMPLE, 1, outputs.get(0));
        assertTrue(runner.predict(request(2), outputs));
        assertArrayEquals(new int[] {2, 10}, outputs.get(0).getShape());
        assertRecorded(SAMPLE, 2, outputs.get(0));
    }

    @Test
    void badRequestsAreRefusedAndChangeNothing() {
        List<MSTensor> outputs = new ArrayList<>();
        assertFails(() -> runner.predict(List.of(), outputs), "1 inputs");
        assertFails(() -> runner.predict(null, outputs), "null");
        assertFails(() -> runner.predict(request(1), Arrays.asList((MSTensor) null)), "null");
        assertFails(() -> runner.predict(List.of(new MSTensor()), outputs), "live tensor");
        assertFails(() -> runner.predict(List.of(Tensors.zeros(1, 40, 32, 4)), outputs), "can run on");
        assertFails(() -> runner.predict(request(1), List.of(MSTensor.createTensor("", new int[10]))), "int32");
        assertEquals(List.of(), outputs);
        serve(1);
    }

    @Test
    void aSecondInitDoesNothing() {
        long pointer = runner.getModelParallelRunnerPtr();
        assertNotEquals(0, pointer);
        assertTrue(runner.init(file("lenet")));
        assertEquals(pointer, runner.getModelParallelRunnerPtr());
        serve(1);
        runner.free();
        assertFails(() -> runner.init("absent.ms"), "absent.ms");
        assertFails(() -> runner.init(file(SAMPLE), null), "null");
        assertTrue(runner.init(file(SAMPLE)));
        serve(1);
    }
}
