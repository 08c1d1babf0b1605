import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelParallelRunner;
import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.config.RunnerConfig;
import com.mindspore.internal.Bridge;
import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Runs a sample on DT_GPU, as a model and in a runner, and ends without freeing either. Usage: SAMPLE FOLDER */
public final class OnWebGpu {
    private static final String RECORDED = "tests.models.recorded:";

    public static void main(String[] arguments) {
        String file = Bridge.call(RECORDED + "model_file", arguments[0]);
        MSContext context = new MSContext();
        context.init();
        context.addDeviceInfo(DeviceType.DT_GPU, false);
        Bridge.call("tests.models.profiles:start", arguments[1]);
        Model model = new Model();
        model.build(file, ModelType.MT_MINDIR, context);
        model.getInputs().get(0).setData(Bridge.<List<float[]>>call(RECORDED + "arrays", arguments[0], "in").get(0));
        model.predict();
        System.out.println(Arrays.toString(model.getOutputs().get(0).getFloatData()));

        RunnerConfig config = new RunnerConfig();
        config.init(context);
        config.setWorkersNum(2);
        ModelParallelRunner runner = new ModelParallelRunner();
        runner.init(file, config);
        IntStream.range(0, 4).parallel().forEach(request -> {
            List<MSTensor> outputs = new ArrayList<>();
            runner.predict(model.getInputs(), outputs);
            System.out.println(Arrays.toString(outputs.get(0).getFloatData()));
        });
        System.out.println(Bridge.<List<String>>call("tests.models.profiles:providers_of_heavy_ops"));
        Reference.reachabilityFence(model);
        Reference.reachabilityFence(runner);
    }
}
