package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.Fixtures.stat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.junit.jupiter.api.Test;

class PythonFunctionTest {
    private static List<MSTensor> call(String name, MSTensor... arguments) {
        return PythonFunction.of("user_functions:" + name).call(arguments);
    }

    @Test
    void callsAnyImportableFunction() {
        MSTensor sums = PythonFunction.of("numpy:cumsum").call(floats(1, 2, 3)).get(0);
        assertArrayEquals(new float[] {1, 3, 6}, sums.getFloatData());
    }

    @Test
    void resultsOfEveryKindLieOnTheArgumentsDevice() {
        MSTensor x = floats(1, 2);
        List<MSTensor> results = call("of_every_kind", x);
        assertArrayEquals(new float[] {2, 3}, results.get(0).getFloatData());
        assertArrayEquals(new float[] {2, 1}, results.get(1).getFloatData());
        assertArrayEquals(new float[] {3}, results.get(2).getFloatData());
        assertArrayEquals(new long[] {2}, results.get(3).getLongData());
        results.forEach(each -> assertEquals(x.device(), each.device()));
        assertEquals(List.of(), call("nothing"));
    }

    @Test
    void nothingIsCopiedOnCpu() {
        MSTensor x = floats(1, 2).to("cpu");
        List<MSTensor> made = call("array_and_address", x);
        assertArrayEquals(made.get(1).getLongData(), call("address", made.get(0)).get(0).getLongData());
        call("add_one_in_place", x);
        assertArrayEquals(new float[] {2, 3}, x.getFloatData());
    }

    @Test
    void freeingAResultHarmsNothingElse() {
        MSTensor x = floats(1);
        call("identity", x).get(0).free();
        MSTensor same = call("identity", x).get(0);
        x.free();
        assertArrayEquals(new float[] {1}, same.getFloatData());
        call("kept").get(0).free();
        assertArrayEquals(new float[] {7}, call("kept").get(0).getFloatData());
    }

    @Test
    void freeingAResultReleasesIt() {
        long before = stat("live_tensors");
        try (MSTensor x = floats(1)) {
            for (int i = 0; i < 100; i++) {
                call("of_every_kind", x).forEach(MSTensor::free);
            }
        }
        // Tensors that other tests forgot may go meanwhile.
        assertTrue(stat("live_tensors") <= before);
    }

    @Test
    void errorsComeWithTheirTraceback() {
        assertRefused(() -> call("divide_by_zero"), "ZeroDivisionError", "Traceback", "return 1 / 0");
        assertRefused(() -> call("reshape_badly", floats(1)), "(5, 7)", "Traceback", "user_functions.py");
        assertRefused(() -> PythonFunction.of("sys:exit").call(), "SystemExit");
    }

    @Test
    void refusals() {
        assertRefused(() -> PythonFunction.of("numpy.cumsum"), "module:name", "numpy.cumsum");
        assertRefused(() -> PythonFunction.of(null), "module:name");
        assertRefused(() -> PythonFunction.of("absent_module:f"), "absent_module");
        assertRefused(() -> PythonFunction.of("numpy:pi"), "function", "float");
        assertRefused(() -> call("text"), "got str");
        assertRefused(() -> call("identity", (MSTensor) null), "null");
        assertRefused(() -> call("identity", new MSTensor()), "live tensor");
    }
}
