package bench;

import com.mindspore.MSTensor;
import com.mindspore.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Threads share a compiled network whose layers are each too small to be given a second thread. */
@State(Scope.Benchmark)
public class CompiledNetwork {
    private static final int LAYERS = 48;
    private static final int WIDTH = 128;
    private static final int ROWS = 8;

    private final List<MSTensor> weights = new ArrayList<>();
    private MSTensor input;
    private UnaryOperator<MSTensor> network;

    @Setup
    public void create() {
        for (int layer = 0; layer < LAYERS; layer++) {
            weights.add(Tensors.of(Samples.random(WIDTH * WIDTH)).reshape(WIDTH, WIDTH).div(WIDTH));
        }
        input = Tensors.of(Samples.random(ROWS * WIDTH)).reshape(ROWS, WIDTH);
        network = Tensors.compile(this::forward);
    }

    @TearDown
    public void check() {
        Samples.require(network.apply(input).sub(forward(input)).abs().max().doubleValue() < 1e-4);
    }

    @Benchmark
    public void call() {
        network.apply(input).free();
    }

    private MSTensor forward(MSTensor x) {
        MSTensor result = x;
        for (MSTensor weight : weights) {
            result = result.matmul(weight).add(0.1).relu();
        }
        return result;
    }
}
