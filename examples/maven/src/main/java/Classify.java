import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import java.nio.file.Path;
import java.util.Arrays;

/** Prints what a model makes of an npy file, or of ones. Usage: java -jar classify.jar MODEL [INPUT.npy] */
public final class Classify {
    public static void main(String[] arguments) {
        try (Model model = Model.load(Path.of(arguments[0])); TensorScope scope = TensorScope.open()) {
            MSTensor input = arguments.length > 1 ? Tensors.load(Path.of(arguments[1]))
                : Tensors.ones(model.getInputs().get(0).getShape());
            System.out.println(Arrays.toString(model.run(input).get(0).getFloatData()));
        }
    }
}
