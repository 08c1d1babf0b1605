package bench;

import com.mindspore.config.CpuBindMode;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.internal.Bridge;
import java.util.List;

/** The tests' sample models, with the input and the output that MindSpore Lite recorded for each. */
final class Recorded {
    private static final String MODULE = "tests.models.recorded:";

    private Recorded() {
    }

    static MSContext context(int threads) {
        MSContext context = new MSContext();
        Samples.require(context.init(threads, CpuBindMode.NO_BIND) && context.addDeviceInfo(DeviceType.DT_CPU, false));
        return context;
    }

    static String file(String sample) {
        return Bridge.call(MODULE + "model_file", sample);
    }

    static byte[] onnx(String sample) {
        return Bridge.call("peers:as_onnx", file(sample));
    }

    static float[] input(String sample) {
        return Bridge.<List<float[]>>call(MODULE + "arrays", sample, "in").get(0);
    }

    /** Checks the output for a batch of copies of the input. */
    static void check(String sample, int batch, float[] actual) {
        float[] expected = Bridge.<List<float[]>>call(MODULE + "arrays", sample, "out").get(0);
        Samples.require(actual.length == batch * expected.length);
        for (int i = 0; i < actual.length; i++) {
            Samples.require(Math.abs(actual[i] - expected[i % expected.length]) < 1e-4);
        }
    }
}
