package bench;

import com.mindspore.MSTensor;
import com.mindspore.config.DataType;
import java.nio.ByteBuffer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Create, get, set and free on a float32 tensor, beside plain copies of the same bytes. */
@State(Scope.Thread)
public class FourCalls {
    @Param("16")
    public int count;

    private int[] shape;
    private float[] values;
    private float[] reused;
    private ByteBuffer source;
    private MSTensor tensor;
    private MSTensor usedByPython;

    @Setup
    public void create() {
        shape = new int[] {count};
        values = Samples.random(count);
        reused = values.clone();
        source = Samples.bufferOf(values);
        tensor = MSTensor.createTensor("x", DataType.kNumberTypeFloat32, shape, source);
        usedByPython = MSTensor.createTensor("x", values);
        usedByPython.sum().free();
    }

    @TearDown
    public void check() {
        Samples.check(values, get());
        Samples.check(values, usedByPython.getFloatData());
        Samples.check(values, reused);
        tensor.free();
        usedByPython.free();
    }

    @Benchmark
    public float[] plainCopy() {
        System.arraycopy(values, 0, reused, 0, values.length);
        return reused;
    }

    @Benchmark
    public float[] plainClone() {
        return values.clone();
    }

    @Benchmark
    public void set() {
        Samples.require(tensor.setData(values));
    }

    @Benchmark
    public void setFromBuffer() {
        Samples.require(tensor.setData(source));
    }

    @Benchmark
    public void setAfterAnOp() {
        Samples.require(usedByPython.setData(values));
    }

    @Benchmark
    public float[] get() {
        return tensor.getFloatData();
    }

    @Benchmark
    public void copyTo() {
        tensor.copyTo(reused);
    }

    @Benchmark
    public MSTensor createAndFree() {
        try (MSTensor made = MSTensor.createTensor("x", DataType.kNumberTypeFloat32, shape, source)) {
            Samples.require(made.elementsNum() == count);
            return made;
        }
    }
}
