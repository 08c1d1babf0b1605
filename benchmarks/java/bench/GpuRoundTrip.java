package bench;

import com.mindspore.MSTensor;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** 64 MiB into a gpu tensor's buffer and back out of it, beside two NumPy copies. */
@State(Scope.Thread)
public class GpuRoundTrip {
    private static final int COUNT = 16 << 20;

    private final float[] values = Samples.random(COUNT);
    private final float[] copy = new float[COUNT];
    private MSTensor tensor;
    private Handle numpyCopies;

    @Setup
    public void create() {
        try (MSTensor zeros = MSTensor.createTensor("large", copy)) {
            tensor = zeros.to("gpu");
        }
        numpyCopies = Bridge.call("peers:numpy_round_trip", COUNT);
        ours();
    }

    @TearDown
    public void check() {
        Samples.check(values, copy);
        Samples.require(Bridge.call("peers:is_on_gpu", tensor));
        tensor.free();
    }

    @Benchmark
    public void ours() {
        Samples.require(tensor.setData(values));
        tensor.copyTo(copy);
    }

    @Benchmark
    public void numpy() {
        Bridge.call("operator:call", numpyCopies);
    }
}
