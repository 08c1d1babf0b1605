import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelOptions;
import com.mindspore.TensorRandom;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.train.Optimizer;
import com.mindspore.vision.Picture;
import com.mindspore.vision.PreprocessOptions;
import com.mindspore.vision.Vision;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Fine-tunes a picture classifier with a new last layer, saves it, and classifies pictures with the saved files.
 *
 * <p>Usage: FineTune MODEL FEATURES PICTURES OUTPUT EPOCHS [PICTURE ...]. FEATURES names the value that the model's own
 * last layer reads. PICTURES has a folder for each class. If OUTPUT has a checkpoint, the run goes on from there.
 */
@SuppressWarnings("try")
public final class FineTune {
    private static final int BATCH = 8;

    public static void main(String[] args) throws IOException {
        ModelOptions withoutLastLayer = new ModelOptions().outputs(args[1]);
        List<Path> classes = list(Path.of(args[2])).filter(Files::isDirectory).collect(Collectors.toList());
        Path output = Path.of(args[3]);
        Path modelFile = output.resolve(Path.of(args[0]).getFileName());
        Path headFile = output.resolve("head.safetensors");

        try (Model model = Model.load(Path.of(args[0]), withoutLastLayer)) {
            Map<String, MSTensor> head = train(model, classes, output, Integer.parseInt(args[4]));
            model.save(modelFile);
            Tensors.saveWeights(headFile, head);
        }
        try (Model model = Model.load(modelFile, withoutLastLayer); TensorScope scope = TensorScope.open()) {
            Map<String, MSTensor> head = Tensors.loadWeights(headFile);
            for (String picture : Arrays.copyOfRange(args, 5, args.length)) {
                MSTensor shares = logits(model, head, pictures(model, List.of(Path.of(picture)))).softmax();
                Path best = classes.get((int) shares.argmax().toLongArray()[0]).getFileName();
                System.out.printf(Locale.ROOT, "%s: %s (%.3f)%n", picture, best, shares.max().toFloatArray()[0]);
            }
        }
    }

    /** Trains the model in place, and returns the new last layer. */
    private static Map<String, MSTensor> train(Model model, List<Path> classes, Path output, int epochs)
        throws IOException {
        List<Path> files = new ArrayList<>();
        for (Path folder : classes) {
            list(folder).forEach(files::add);
        }
        int width = model.run(pictures(model, files.subList(0, 1))).get(0).elementsNum();
        Map<String, MSTensor> head =
            Map.of("head.weight", Tensors.zeros(classes.size(), width), "head.bias", Tensors.zeros(classes.size()));
        Map<String, MSTensor> parameters = new HashMap<>(model.getParameters());
        parameters.putAll(head);

        Optimizer optimizer = Optimizer.adamW(parameters, 1e-3).maxGradNorm(1);
        BinaryOperator<MSTensor> step = Tensors.compile((pictures, labels) ->
            optimizer.minimize(() -> logits(model, head, pictures).crossEntropy(labels)));

        Path checkpoint = output.resolve("checkpoint.safetensors");
        int done = Files.exists(checkpoint) ? optimizer.load(checkpoint).get("epoch").toIntArray()[0] : 0;
        for (int epoch = done + 1; epoch <= epochs; epoch++) {
            long[] order = new TensorRandom(epoch).permutation(files.size()).toLongArray();
            double total = 0;
            for (int start = 0; start < order.length; start += BATCH) {
                List<Path> batch = Arrays.stream(order, start, Math.min(start + BATCH, order.length))
                    .mapToObj(at -> files.get((int) at)).collect(Collectors.toList());
                int[] labels = batch.stream().mapToInt(file -> classes.indexOf(file.getParent())).toArray();
                try (TensorScope scope = TensorScope.open()) {
                    total += step.apply(pictures(model, batch), Tensors.of(labels)).toFloatArray()[0] * labels.length;
                }
            }
            System.out.printf(Locale.ROOT, "epoch %d of %d: loss %.4f%n", epoch, epochs, total / order.length);
            optimizer.setLearningRate(optimizer.getLearningRate() * 0.9);
            optimizer.save(checkpoint, Map.of("epoch", Tensors.of(epoch)));
        }
        optimizer.close();
        return head;
    }

    private static MSTensor logits(Model model, Map<String, MSTensor> head, MSTensor pictures) {
        MSTensor features = model.run(pictures).get(0).reshape(pictures.getShape()[0], -1);
        return features.linear(head.get("head.weight"), head.get("head.bias"));
    }

    private static MSTensor pictures(Model model, List<Path> files) {
        int side = model.getInputShapes().values().iterator().next()[2];
        PreprocessOptions recipe = new PreprocessOptions().recipe("imagenet").size(side > 0 ? side : 224);
        return Vision.preprocess(files.stream().map(Picture::of).collect(Collectors.toList()), recipe).tensor();
    }

    /** Without hidden files, such as those that file managers leave. */
    private static Stream<Path> list(Path folder) throws IOException {
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.filter(each -> !each.getFileName().toString().startsWith(".")).sorted()
                .collect(Collectors.toList()).stream();
        }
    }
}
