package bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.config.ModelType;
import java.nio.FloatBuffer;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** One prediction from a float[] to a float[] on two threads, by a model so small that the calls around it count. */
public class LeNet {
    private static final String SAMPLE = "lenet";

    @Benchmark
    public float[] ours(Ours state) {
        return state.predict();
    }

    @Benchmark
    public float[] theirs(Theirs state) throws OrtException {
        return state.predict();
    }

    @State(Scope.Thread)
    public static class Ours {
        private final float[] image = Recorded.input(SAMPLE);
        private final Model model = new Model();
        private MSTensor input;
        private MSTensor output;

        @Setup
        public void open() {
            Samples.require(model.build(Recorded.file(SAMPLE), ModelType.MT_MINDIR, Recorded.context(2)));
            input = model.getInputs().get(0);
            output = model.getOutputs().get(0);
        }

        float[] predict() {
            Samples.require(input.setData(image) && model.predict());
            return output.getFloatData();
        }

        @TearDown
        public void check() {
            Recorded.check(SAMPLE, 1, predict());
            model.free();
        }
    }

    /** ONNX Runtime for Java at its best: its input is one direct buffer that is filled again and again. */
    @State(Scope.Thread)
    public static class Theirs {
        private final float[] image = Recorded.input(SAMPLE);
        private final FloatBuffer buffer = Samples.bufferOf(image).asFloatBuffer();
        private OrtSession session;
        private Map<String, OnnxTensor> inputs;

        @Setup
        public void open() throws OrtException {
            OrtEnvironment environment = OrtEnvironment.getEnvironment();
            try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
                options.setIntraOpNumThreads(2);
                session = environment.createSession(Recorded.onnx(SAMPLE), options);
            }
            inputs = Map.of("image", OnnxTensor.createTensor(environment, buffer, new long[] {1, 28, 28, 1}));
        }

        float[] predict() throws OrtException {
            buffer.clear().put(image);
            try (OrtSession.Result result = session.run(inputs)) {
                return ((OnnxTensor) result.get(0)).getFloatBuffer().array();
            }
        }

        @TearDown
        public void check() throws OrtException {
            Recorded.check(SAMPLE, 1, predict());
            session.close();
        }
    }
}
