import com.mindspore.MSTensor;
import java.util.Arrays;

/** Prints a tensor, its device and the arguments. */
public final class Hello {
    public static void main(String[] arguments) {
        try (MSTensor tensor = MSTensor.createTensor("hello", new int[] {1, 2, 3})) {
            System.out.println(Arrays.toString(tensor.getIntData()) + " " + tensor.device().substring(0, 3) + " "
                + Arrays.toString(arguments));
        }
    }
}
