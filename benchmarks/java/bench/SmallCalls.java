package bench;

import com.mindspore.MSTensor;
import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import java.nio.ByteBuffer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** A 64-byte tensor, beside a JPype call that does nothing. JMH calls from a worker thread, not from main. */
@State(Scope.Thread)
public class SmallCalls {
    /** Set by Python. */
    public static Runnable emptyCall;

    private static final int[] SHAPE = {16};

    private final float[] values = Samples.random(16);
    private final ByteBuffer source = Samples.bufferOf(values);
    private MSTensor tensor;

    @Setup
    public void create() {
        tensor = MSTensor.createTensor("small", values);
        Bridge.call("peers:offer_empty_call");
    }

    @TearDown
    public void check() {
        Samples.check(values, get());
        tensor.free();
    }

    @Benchmark
    public void empty() {
        emptyCall.run();
    }

    @Benchmark
    public void set() {
        Samples.require(tensor.setData(values));
    }

    @Benchmark
    public float[] get() {
        return tensor.getFloatData();
    }

    @Benchmark
    public void createAndFree() {
        try (MSTensor made = MSTensor.createTensor("small", DataType.kNumberTypeFloat32, SHAPE, source)) {
            Samples.require(made.elementsNum() == 16);
        }
    }
}
