import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.TopK;
import com.mindspore.vision.Picture;
import com.mindspore.vision.PreprocessOptions;
import com.mindspore.vision.Vision;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Classifies pictures with ResNet-18, written in ops, and the weights of timm/resnet18.a1_in1k on huggingface.co. */
@SuppressWarnings("try")
public final class ResNet {
    private static final int SHOWN = 5;
    private static final PreprocessOptions RECIPE = new PreprocessOptions().size(224).fit("crop").cropRatio(0.95)
        .interpolation("bicubic").antialias(true).mean(0.485, 0.456, 0.406).std(0.229, 0.224, 0.225);

    private final Map<String, MSTensor> weights;

    private ResNet(Map<String, MSTensor> weights) {
        this.weights = weights;
    }

    public static void main(String[] arguments) {
        if (arguments.length < 2) {
            System.err.println("Usage: ResNet model.safetensors IMAGE...");
            System.exit(2);
        }
        try {
            ResNet network = new ResNet(Tensors.loadWeights(Path.of(arguments[0])));
            UnaryOperator<MSTensor> classify = Tensors.compile(network::probabilities);
            for (int at = 1; at < arguments.length; at++) {
                show(Path.of(arguments[at]), classify);
            }
        } catch (MSTensorException e) {
            System.err.println(e);
            System.exit(1);
        }
    }

    private static void show(Path file, UnaryOperator<MSTensor> classify) {
        try (TensorScope scope = TensorScope.open()) {
            TopK best = classify.apply(Vision.preprocess(List.of(Picture.of(file)), RECIPE).tensor()).topK(SHOWN);
            long[] classes = best.indices().getLongData();
            float[] shares = best.values().getFloatData();
            System.out.printf("%s, on %s with %d host fallbacks%n", file.getFileName(), best.values().device(),
                Tensors.stats().hostFallbacks());
            for (int rank = 0; rank < SHOWN; rank++) {
                System.out.printf(Locale.ROOT, "  ImageNet class %d: %.4f%n", classes[rank], shares[rank]);
            }
        }
    }

    private MSTensor probabilities(MSTensor pictures) {
        MSTensor x = convolve(pictures, "conv1", "bn1", 2).relu().maxPool2d(3, 2, 1);
        for (int layer = 1; layer <= 4; layer++) {
            x = block(x, "layer" + layer + ".0.", layer > 1);
            x = block(x, "layer" + layer + ".1.", false);
        }
        return x.mean(2, 3).matmul(weight("fc.weight").matrixTranspose()).add(weight("fc.bias")).softmax();
    }

    private MSTensor block(MSTensor x, String name, boolean halves) {
        MSTensor y = convolve(x, name + "conv1", name + "bn1", halves ? 2 : 1).relu();
        MSTensor shortcut = halves ? convolve(x, name + "downsample.0", name + "downsample.1", 2) : x;
        return convolve(y, name + "conv2", name + "bn2", 1).add(shortcut).relu();
    }

    private MSTensor convolve(MSTensor x, String convolution, String norm, int stride) {
        MSTensor kernels = weight(convolution + ".weight");
        return x.conv2d(kernels, null, stride, kernels.getShape()[3] / 2).batchNorm(weight(norm + ".running_mean"),
            weight(norm + ".running_var"), weight(norm + ".weight"), weight(norm + ".bias"));
    }

    private MSTensor weight(String name) {
        if (!weights.containsKey(name)) {
            throw new IllegalArgumentException("expected the weights of a ResNet-18, got none named " + name);
        }
        return weights.get(name);
    }
}
