package bench;

import com.mindspore.MSTensor;

/** A whole program that makes one tensor. It is timed from outside, so the JVM's own start counts too. */
public final class FirstTensor {
    private FirstTensor() {
    }

    public static void main(String[] arguments) {
        float[] values = {1, 2};
        Samples.check(values, MSTensor.createTensor("first", values).getFloatData());
    }
}
