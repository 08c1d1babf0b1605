package bench;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Random;

/** Input for the benchmarks, and checks of their results. */
final class Samples {
    private Samples() {
    }

    static float[] random(int count) {
        Random random = new Random(count);
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            values[i] = random.nextFloat();
        }
        return values;
    }

    static ByteBuffer bufferOf(float[] values) {
        ByteBuffer buffer = ByteBuffer.allocateDirect(Float.BYTES * values.length).order(ByteOrder.nativeOrder());
        buffer.asFloatBuffer().put(values);
        return buffer;
    }

    static void check(float[] expected, float[] actual) {
        require(Arrays.equals(expected, actual));
    }

    static void require(boolean holds) {
        if (!holds) {
            throw new AssertionError("a benchmark gave a wrong result");
        }
    }
}
