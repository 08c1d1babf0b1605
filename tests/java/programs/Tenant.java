import com.mindspore.MSTensor;
import com.mindspore.PythonObject;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.config.DataType;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Callable;

/** An application that uses all that could tie its class loader to Python, and frees nothing that it keeps. */
public final class Tenant implements Callable<String> {
    private static MSTensor kept;
    private static MSTensor local;
    private static ByteBuffer lent;

    @Override
    public String call() {
        kept = Tensors.ones(1 << 16);
        local = MSTensor.createTensor("local", new float[1 << 12]);
        local.getMSTensorPtr();
        MSTensor.createTensor("spare", new float[1 << 12]).free();
        lent = Tensors.wrap(ByteBuffer.allocateDirect(4), new int[] {4}, DataType.kNumberTypeUInt8).asByteBuffer();
        PythonObject.of("math").invoke("sqrt", 4);
        try (TensorScope scope = TensorScope.open()) {
            MSTensor slope = Tensors.grad(x -> x.mul(x).sum(), Tensors.of(new float[] {1, 2}));
            return Arrays.toString(scope.keep(slope).getFloatData()) + " " + kept.sum().getFloatData()[0];
        }
    }

    /** Counts the tensors of other loaders, once they have had time to go. */
    public static String awaitNoTensors() throws InterruptedException {
        for (int tries = 0; tries < 100 && Tensors.stats().liveTensors() > 0; tries++) {
            System.gc();
            Thread.sleep(100);
        }
        return Tensors.stats().liveTensors() + " tensors are left";
    }
}
