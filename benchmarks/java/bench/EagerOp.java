package bench;

import com.mindspore.MSTensor;
import com.mindspore.internal.Bridge;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** An add of two 64-byte tensors, beside the same in Python and a JPype call that does nothing. */
@State(Scope.Thread)
public class EagerOp {
    /** Set by Python. */
    public static Runnable emptyCall;

    private static final int IN_PYTHON = 1000;

    private final float[] values = Samples.random(16);
    private MSTensor left;
    private MSTensor right;

    @Setup
    public void create() {
        left = MSTensor.createTensor("left", values);
        right = MSTensor.createTensor("right", new float[values.length]);
        Bridge.call("peers:offer_empty_call");
    }

    @TearDown
    public void check() {
        Samples.check(values, left.add(right).getFloatData());
    }

    @Benchmark
    public void empty() {
        emptyCall.run();
    }

    @Benchmark
    public void fromJava() {
        left.add(right).free();
    }

    @Benchmark
    @OperationsPerInvocation(IN_PYTHON)
    public void inPython() {
        Bridge.call("peers:add_and_free", left, right, IN_PYTHON);
    }
}
