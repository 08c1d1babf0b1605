package bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.nio.FloatBuffer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** {@link FourCalls} with ONNX Runtime for Java's tensor, which copies a heap buffer and has no setter. */
@State(Scope.Thread)
public class OnnxCalls {
    @Param("16")
    public int count;

    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private long[] shape;
    private float[] values;
    private OnnxTensor tensor;
    private FloatBuffer memory;

    @Setup
    public void create() throws OrtException {
        shape = new long[] {count};
        values = Samples.random(count);
        memory = Samples.bufferOf(values).asFloatBuffer();
        tensor = OnnxTensor.createTensor(environment, memory, shape);
    }

    @TearDown
    public void check() {
        Samples.check(values, get());
        tensor.close();
    }

    @Benchmark
    public void set() {
        memory.clear().put(values);
    }

    @Benchmark
    public float[] get() {
        return tensor.getFloatBuffer().array();
    }

    @Benchmark
    public OnnxTensor createAndFree() throws OrtException {
        try (OnnxTensor made = OnnxTensor.createTensor(environment, FloatBuffer.wrap(values), shape)) {
            Samples.require(made.getInfo().getNumElements() == count);
            return made;
        }
    }
}
