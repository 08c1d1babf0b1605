import com.mindspore.PythonFunction;
import java.util.Arrays;

/** Prints the integers that a Python function gives. Usage: Asker MODULE:FUNCTION */
public final class Asker {
    public static void main(String[] arguments) {
        System.out.println(Arrays.toString(PythonFunction.of(arguments[0]).call().get(0).toLongArray()));
    }
}
