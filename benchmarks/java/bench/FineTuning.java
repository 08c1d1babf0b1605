package bench;

import com.mindspore.Index;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelOptions;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.train.Optimizer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** The Java side of {@code benchmarks/fine_tuning.py}: a step for each line that it reads. */
@SuppressWarnings("try")
public final class FineTuning {
    private FineTuning() {
    }

    /** Takes the model's file, and a weights file with its inputs and then the labels. */
    public static void main(String[] args) throws IOException {
        Model model = Model.load(Path.of(args[0]), new ModelOptions().providers("mstensor"));
        List<MSTensor> batch = List.copyOf(Tensors.loadWeights(Path.of(args[1])).values());
        Optimizer optimizer = Optimizer.adamW(model.getParameters(), 1e-6);
        UnaryOperator<List<MSTensor>> step = Tensors.compileList(tensors -> List.of(optimizer.minimize(() -> {
            int last = tensors.size() - 1;
            MSTensor output = model.run(tensors.subList(0, last).toArray(new MSTensor[0])).get(0);
            MSTensor logits = output.getShape().length == 3 ? output.get(Index.all(), Index.at(0)) : output;
            return logits.crossEntropy(tensors.get(last));
        })));
        List<Object> arrays = batch.stream().map(FineTuning::elements).collect(Collectors.toList());

        System.out.println(0);
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        while (lines.readLine() != null) {
            try (TensorScope scope = TensorScope.open()) {
                optimizer.setLearningRate(optimizer.getLearningRate() * 0.999);
                MSTensor[] fresh = new MSTensor[batch.size()];
                for (int at = 0; at < fresh.length; at++) {
                    fresh[at] = Tensors.of(arrays.get(at), batch.get(at).getShape());
                }
                System.out.println(step.apply(List.of(fresh)).get(0).toFloatArray()[0]);
            }
        }
    }

    private static Object elements(MSTensor tensor) {
        return tensor.getShape().length == 4 ? tensor.toFloatArray() : tensor.toLongArray();
    }
}
