package bench;

import com.mindspore.MSTensor;
import com.mindspore.config.DataType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** A [1, 3, 640, 640] float32 tensor, beside the same copies to and from a direct buffer. */
@State(Scope.Thread)
public class LargeCopies {
    private static final int[] SHAPE = {1, 3, 640, 640};
    private static final int COUNT = 3 * 640 * 640;

    private final float[] values = Samples.random(COUNT);
    private final ByteBuffer source = Samples.bufferOf(values);
    private final ByteBuffer plain = ByteBuffer.allocateDirect(4 * COUNT).order(ByteOrder.nativeOrder());
    private MSTensor tensor;

    @Setup
    public void create() {
        tensor = MSTensor.createTensor("frame", DataType.kNumberTypeFloat32, SHAPE, source);
        plainSet();
    }

    @TearDown
    public void check() {
        Samples.check(values, get());
        Samples.check(values, plainGet());
        tensor.free();
    }

    @Benchmark
    public void set() {
        Samples.require(tensor.setData(values));
    }

    @Benchmark
    public void plainSet() {
        plain.asFloatBuffer().put(values);
    }

    @Benchmark
    public float[] get() {
        return tensor.getFloatData();
    }

    @Benchmark
    public float[] plainGet() {
        float[] copy = new float[COUNT];
        plain.asFloatBuffer().get(copy);
        return copy;
    }

    @Benchmark
    public void createAndFree() {
        try (MSTensor made = MSTensor.createTensor("frame", DataType.kNumberTypeFloat32, SHAPE, source)) {
            Samples.require(made.elementsNum() == COUNT);
        }
    }

    @Benchmark
    public void plainCreate() {
        plain.duplicate().put(source.duplicate());
    }
}
