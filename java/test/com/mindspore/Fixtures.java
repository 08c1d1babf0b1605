package com.mindspore;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.internal.Bridge;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.logging.Logger;
import org.junit.jupiter.api.function.Executable;

/** What the tests share. */
public final class Fixtures {
    /** The default device of this run. Gradle runs the tests once with each. */
    public static final String DEVICE = System.getProperty("mstensor.device");

    private static final Logger LOG = Logger.getLogger(MSTensor.class.getName());

    private Fixtures() {
    }

    public static MSTensor floats(float... values) {
        return MSTensor.createTensor("x", values);
    }

    /** Returns 0, 1, 2 and so on. */
    public static float[] counting(int count) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = i;
        }
        return values;
    }

    public static ByteBuffer bufferOf(float... values) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(Float.BYTES * values.length).order(ByteOrder.nativeOrder());
        buffer.asFloatBuffer().put(values);
        return buffer;
    }

    public static long stat(String name) {
        return Bridge.call("bridge_probes:stat", name);
    }

    public static void assertDead(MSTensor tensor) {
        assertNotNull(tensor);
        assertEquals(0, tensor.getMSTensorPtr());
        assertEquals(0, tensor.getDataType());
        assertEquals(0, tensor.size());
        assertEquals(0, tensor.elementsNum());
        assertNull(tensor.tensorName());
        assertArrayEquals(new int[0], tensor.getShape());
        assertArrayEquals(new byte[0], tensor.getByteData());
        assertArrayEquals(new float[0], tensor.getFloatData());
        assertFalse(tensor.setData(new float[1]));
        assertFalse(tensor.setShape(new int[] {1}));
        assertRefused(tensor::flatten, "live tensor");
        assertRefused(tensor::device, "live tensor");
    }

    /** Checks that the action throws, with a message that has all the words. */
    public static void assertRefused(Executable action, String... words) {
        assertMentions(assertThrows(MSTensorException.class, action).getMessage(), words);
    }

    /** Checks that the action logs a message that has all the words. */
    public static void assertLogs(Runnable action, String... words) {
        StringBuilder logged = new StringBuilder();
        LOG.setFilter(record -> logged.append(record.getMessage()) == null);
        try {
            action.run();
        } finally {
            LOG.setFilter(null);
        }
        assertMentions(logged.toString(), words);
    }

    private static void assertMentions(String message, String... words) {
        for (String word : words) {
            assertTrue(message.contains(word), () -> "no '" + word + "' in: " + message);
        }
    }
}
