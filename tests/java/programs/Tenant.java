import com.mindspore.MSTensor;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import java.util.Arrays;
import java.util.concurrent.Callable;

/** An application that uses all that could tie its class loader to Python, and frees nothing that it keeps. */
public final class Tenant implements Callable<String> {
    private static MSTensor kept;

    @Override
    public String call() {
        kept = Tensors.ones(1 << 16);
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
