package bench;

import com.mindspore.MSTensor;
import com.mindspore.Tensors;
import com.mindspore.TopK;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import java.util.Arrays;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The ten rows of an index that best match a query, from a Java array to a Java array, beside NumPy. */
@State(Scope.Thread)
public class Search {
    private static final int ROWS = 100_000;
    private static final int WIDTH = 384;
    private static final int BEST = 10;

    private final float[] query = Samples.random(WIDTH);
    private MSTensor index;
    private Handle numpySearch;

    @Setup
    public void create() {
        index = Tensors.of(Samples.random(ROWS * WIDTH), new int[] {ROWS, WIDTH});
        numpySearch = Bridge.call("peers:numpy_search", index, query, BEST);
    }

    @TearDown
    public void check() {
        Samples.require(Arrays.equals(numpy(), ours()));
        index.free();
    }

    @Benchmark
    public long[] ours() {
        try (MSTensor vector = Tensors.of(query);
            MSTensor scores = index.matmul(vector);
            TopK best = scores.topK(BEST)) {
            return best.indices().getLongData();
        }
    }

    @Benchmark
    public long[] numpy() {
        return Bridge.call("operator:call", numpySearch);
    }
}
