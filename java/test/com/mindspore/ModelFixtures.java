package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.CpuBindMode;
import com.mindspore.config.MSContext;
import com.mindspore.internal.Bridge;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** What the tests of models share. */
final class ModelFixtures {
    private static final String RECORDED = "tests.models.recorded:";
    private static final Logger LOG = Logger.getLogger("com.mindspore");

    private ModelFixtures() {
    }

    static MSContext context(int deviceType) {
        MSContext context = new MSContext();
        assertTrue(context.init(2, CpuBindMode.MID_CPU));
        assertTrue(context.addDeviceInfo(deviceType, false, 0));
        return context;
    }

    static String file(String sample) {
        return Bridge.call(RECORDED + "model_file", sample);
    }

    /** Returns a sample's first input, as MindSpore Lite was given it. */
    static float[] input(String sample) {
        return Bridge.<List<float[]>>call(RECORDED + "arrays", sample, "in").get(0);
    }

    /** Checks for what MindSpore Lite gave as a sample's first output, once for each item of a batch. */
    static void assertRecorded(String sample, int batch, MSTensor output) {
        float[] expected = Bridge.<List<float[]>>call(RECORDED + "arrays", sample, "out").get(0);
        assertArrayEquals(repeated(expected, batch), output.getFloatData(), 1e-4f);
    }

    static float[] repeated(float[] values, int times) {
        float[] all = new float[values.length * times];
        for (int time = 0; time < times; time++) {
            System.arraycopy(values, 0, all, time * values.length, values.length);
        }
        return all;
    }

    /** Checks that a call answers false, and logs a cause with these words. */
    static void assertFails(BooleanSupplier succeeds, String words) {
        String logged = logOf(() -> assertFalse(succeeds.getAsBoolean()));
        assertTrue(logged.contains(words), logged);
    }

    static String logOf(Runnable action) {
        StringBuilder logged = new StringBuilder();
        Handler handler = new Handler() {
            @Override
            public void publish(LogRecord record) {
                logged.append(record.getMessage());
            }

            @Override
            public void flush() {
            }

            @Override
            public void close() {
            }
        };
        LOG.addHandler(handler);
        LOG.setUseParentHandlers(false);
        try {
            action.run();
        } finally {
            LOG.setUseParentHandlers(true);
            LOG.removeHandler(handler);
        }
        return logged.toString();
    }
}
