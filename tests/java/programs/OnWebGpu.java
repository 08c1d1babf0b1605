import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelOptions;
import com.mindspore.internal.Bridge;
import java.lang.ref.Reference;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Runs a sample on the WebGPU plug-in from several threads, and ends without freeing it. Usage: SAMPLE FOLDER */
public final class OnWebGpu {
    private static final String RECORDED = "tests.models.recorded:";

    public static void main(String[] arguments) {
        String file = Bridge.call(RECORDED + "model_file", arguments[0]);
        Bridge.call("tests.models.profiles:start", arguments[1]);
        Model model = Model.load(Path.of(file), new ModelOptions().providers("WebGpuExecutionProvider"));
        MSTensor input = model.getInputs().get(0);
        input.copyFrom(Bridge.<List<float[]>>call(RECORDED + "arrays", arguments[0], "in").get(0));
        IntStream.range(0, 5).parallel()
            .forEach(request -> System.out.println(Arrays.toString(model.run(input).get(0).toFloatArray())));
        System.out.println(Bridge.<List<String>>call("tests.models.profiles:providers_of_heavy_ops"));
        Reference.reachabilityFence(model);
    }
}
