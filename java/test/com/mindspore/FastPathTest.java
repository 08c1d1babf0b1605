package com.mindspore;

import static com.mindspore.Fixtures.assertDead;
import static com.mindspore.Fixtures.bufferOf;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A tensor that Java keeps itself, or frees later, cannot be told from any other. */
@Timeout(120)
@SuppressWarnings("try")
class FastPathTest {
    private static final boolean IS_ON = !"false".equals(System.getProperty("mstensor.fastpath"));

    @ParameterizedTest
    @ValueSource(ints = {16, 1000})
    void theFourCallsStayInJavaUnlessTurnedOff(int count) {
        float[] values = counting(count);
        long before = Bridge.call("bridge_probes:calls_so_far");
        for (int i = 0; i < 1000; i++) {
            try (MSTensor tensor = MSTensor.createTensor("x", 43, new int[] {count}, bufferOf(new float[count]))) {
                assertTrue(tensor.setData(values));
                assertNotEquals(0, tensor.getMSTensorPtr());
                assertArrayEquals(values, tensor.getFloatData());
            }
        }
        long calls = Bridge.<Long>call("bridge_probes:calls_so_far") - before;
        assertEquals(IS_ON, calls < 500, calls + " calls");
    }

    @Test
    void aKnownPlanAndTheFreeingOfItsResultTakeOneCrossing() {
        MSTensor x = floats(1, -2);
        try (CompiledFunction.Unary doubled = Tensors.compile((MSTensor each) -> each.mul(2.0).relu())) {
            assertArrayEquals(new float[] {2, 0}, doubled.apply(x).getFloatData());
            long before = Bridge.call("bridge_probes:calls_so_far");
            for (int i = 0; i < 1000; i++) {
                doubled.apply(x).free();
            }
            long calls = Bridge.<Long>call("bridge_probes:calls_so_far") - before;
            assertEquals(IS_ON, calls < 1500, calls + " calls");
        }
    }

    /** Python's answers, through a tensor that it has taken over, are the expected values. */
    @ParameterizedTest
    @ValueSource(ints = {8, 264, 5000, 40_000})
    void everyTypeAnswersAsItDoesInPython(int count) {
        Logger log = Logger.getLogger(MSTensor.class.getName());
        log.setFilter(record -> false);
        Random random = new Random(count);
        for (int type = DataType.kNumberTypeBool; type <= DataType.kNumberTypeFloat64; type++) {
            byte[] bytes = new byte[(int) Tensors.empty(new int[] {count}, type).size()];
            random.nextBytes(bytes);
            for (int i = 0; type == DataType.kNumberTypeBool && i < count; i++) {
                bytes[i] &= 1;
            }
            for (Function<MSTensor, Object> call : calls(count, bytes.length)) {
                try (TensorScope scope = TensorScope.open()) {
                    MSTensor local = MSTensor.createTensor("x", type, new int[] {1, 2, count / 2, 1}, raw(bytes));
                    MSTensor promoted = MSTensor.createTensor("x", type, local.getShape(), raw(bytes));
                    promoted.isZero();
                    assertArrayEquals(outcome(call, promoted), outcome(call, local), "type " + type);
                }
            }
        }
        log.setFilter(null);
    }

    @ParameterizedTest
    @ValueSource(ints = {4, 1000, 100_000})
    void noWriteIsLostOrTornWhilePythonTakesATensorOver(int count) {
        for (int round = 0; round < 30; round++) {
            try (MSTensor tensor = floats(new float[count])) {
                CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
                    for (int value = 1; value <= 20; value++) {
                        assertTrue(tensor.setData(filled(count, value)));
                        assertArrayEquals(filled(count, value), tensor.getFloatData());
                    }
                });
                for (int read = 0; read < 20; read++) {
                    float[] seen = (read == round % 10 ? tensor.abs() : tensor).getFloatData();
                    assertArrayEquals(filled(count, seen[0]), seen);
                }
                writer.join();
                assertArrayEquals(filled(count, 20), tensor.abs().getFloatData());
            }
        }
    }

    @Test
    void aResultsViewsAndWrappersDieWithItAtOnce() {
        MSTensor viewed = floats(1, 2).neg();
        MSTensor view = viewed.flatten();
        MSTensor wrapped = floats(1, 2).neg();
        MSTensor wrapper = new MSTensor(wrapped.getMSTensorPtr());
        viewed.free();
        assertEquals(0, view.size());
        wrapped.free();
        assertEquals(0, wrapper.size());
        MSTensor plain = floats(1).neg();
        plain.free();
        plain.free();
        assertDead(plain);
    }

    @Test
    void aLargeWriteReusesMemoryUnlessItIsExported() {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor tensor = Tensors.zeros(100_000).to("cpu").add(1);
            long address = Bridge.call("bridge_probes:address", tensor);
            assertTrue(tensor.reshape(2, -1).setData(counting(100_000)));
            assertTrue(tensor.setData(bufferOf(counting(100_000))));
            assertEquals(address, Bridge.<Long>call("bridge_probes:address", tensor));
            ByteBuffer export = tensor.asByteBuffer();
            assertTrue(tensor.setData(filled(100_000, 7)));
            assertEquals(bufferOf(counting(100_000)), export);
            assertArrayEquals(filled(100_000, 7), tensor.getFloatData());
        }
    }

    private static List<Function<MSTensor, Object>> calls(int count, int bytes) {
        return List.of(MSTensor::getData, MSTensor::getFloatData, MSTensor::getIntData, MSTensor::getLongData,
            MSTensor::getDoubleData, MSTensor::getBooleanData, t -> t.setData(counting(count)),
            t -> t.setData(new int[count]), t -> t.setData(new long[count]), t -> t.setData(new double[count]),
            t -> t.setData(new boolean[count]), t -> t.setData(new byte[count]), t -> t.setData(new float[count + 1]),
            t -> t.setData(raw(new byte[bytes])), t -> t.setData(raw(new byte[2 * count]).asShortBuffer()),
            t -> t.setShape(new int[] {count}));
    }

    private static Object[] outcome(Function<MSTensor, Object> call, MSTensor tensor) {
        Object answer;
        try {
            answer = call.apply(tensor);
        } catch (MSTensorException e) {
            answer = e.getMessage();
        }
        return new Object[] {answer, tensor.getByteData(), tensor.getShape(), tensor.getDataType(), tensor.size(),
            tensor.getFormat(), tensor.device(), tensor.tensorName()};
    }

    private static ByteBuffer raw(byte[] bytes) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    }

    private static float[] filled(int count, float value) {
        float[] values = new float[count];
        Arrays.fill(values, value);
        return values;
    }
}
