package bench;

import com.mindspore.MSTensor;
import com.mindspore.ModelParallelRunner;
import com.mindspore.config.DataType;
import com.mindspore.config.RunnerConfig;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Requests to a runner whose workers have one thread each. A request makes its input, and reads and frees all. */
@State(Scope.Benchmark)
public class Workers {
    private static final String SAMPLE = "resnet";
    private static final int[] SHAPE = {64, 40, 32, 3};

    private final ModelParallelRunner oneWorker = runner(1);
    private final ModelParallelRunner twoWorkers = runner(2);
    private ByteBuffer pictures;

    private static ModelParallelRunner runner(int workers) {
        RunnerConfig config = new RunnerConfig();
        config.init(Recorded.context(1));
        config.setWorkersNum(workers);
        ModelParallelRunner runner = new ModelParallelRunner();
        Samples.require(runner.init(Recorded.file(SAMPLE), config));
        return runner;
    }

    @Setup
    public void fill() {
        float[] picture = Recorded.input(SAMPLE);
        float[] batch = new float[SHAPE[0] * picture.length];
        for (int i = 0; i < batch.length; i++) {
            batch[i] = picture[i % picture.length];
        }
        pictures = Samples.bufferOf(batch);
        check();
    }

    @TearDown
    public void check() {
        Recorded.check(SAMPLE, SHAPE[0], one());
        Recorded.check(SAMPLE, SHAPE[0], two());
    }

    @Benchmark
    public float[] one() {
        return request(oneWorker);
    }

    @Benchmark
    public float[] two() {
        return request(twoWorkers);
    }

    private float[] request(ModelParallelRunner runner) {
        List<MSTensor> outputs = new ArrayList<>();
        try (MSTensor input = MSTensor.createTensor("image", DataType.kNumberTypeFloat32, SHAPE, pictures)) {
            Samples.require(runner.predict(List.of(input), outputs));
        }
        try (MSTensor output = outputs.get(0)) {
            return output.getFloatData();
        }
    }
}
