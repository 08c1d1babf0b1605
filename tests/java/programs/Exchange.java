import com.mindspore.InitType;
import com.mindspore.MSTensor;
import com.mindspore.NpyFile;
import com.mindspore.Tensors;
import com.mindspore.config.DataType;
import java.nio.file.Path;
import java.util.Arrays;

/** Copies some tensors from one npy file to another, printing their elements, and then adds seeded random ones. */
public final class Exchange {
    private Exchange() {
    }

    public static void main(String[] args) {
        try (NpyFile in = new NpyFile(Path.of(args[0]), "rb"); NpyFile out = new NpyFile(Path.of(args[1]), "wb")) {
            for (int left = Integer.parseInt(args[2]); left > 0; left--) {
                MSTensor tensor = in.load();
                System.out.println(Arrays.toString(tensor.toDoubleArray()));
                out.save(tensor);
            }
            int[] shape = {3, 4};
            out.save(Tensors.randomNormal(shape, 0.3, DataType.kNumberTypeFloat64, 7, -1));
            out.save(Tensors.uniform(shape, 0.3, DataType.kNumberTypeFloat16, 0, Long.MAX_VALUE));
            for (InitType type : InitType.values()) {
                out.save(Tensors.initialize(shape, type, DataType.kNumberTypeFloat32, 1, 2));
            }
        }
    }
}
