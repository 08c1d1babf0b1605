import com.mindspore.GraphMode;
import com.mindspore.InitType;
import com.mindspore.MSTensor;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.ValueAndGrad;
import com.mindspore.config.DataType;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Trains a two-layer classifier on the GPU to tell which of three rings a point lies on.
 *
 * <pre>java -cp "$(mstensor classpath)" examples/java/TrainClassifier.java</pre>
 */
@SuppressWarnings("try") // Graph mode does its work just by being open.
public final class TrainClassifier {
    private static final int CLASSES = 3;
    private static final int HIDDEN = 32;
    private static final int POINTS = 300;
    private static final int STEPS = 200;
    private static final double LEARNING_RATE = 0.5;
    private static final int FLOAT32 = DataType.kNumberTypeFloat32;

    private TrainClassifier() {
    }

    public static void main(String[] args) {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor labels = Tensors.of(IntStream.range(0, POINTS).map(i -> i % CLASSES).toArray()).to("gpu");
            MSTensor oneHot = Tensors.eye(CLASSES).to("gpu").take(labels, 0);
            MSTensor points = rings(labels, 1);
            MSTensor[] weights = {
                weight(InitType.XAVIERUNIFORM, 2, HIDDEN), weight(InitType.ZERO, HIDDEN),
                weight(InitType.XAVIERUNIFORM, HIDDEN, CLASSES), weight(InitType.ZERO, CLASSES),
            };

            for (int step = 1; step <= STEPS; step++) {
                try (MSTensor loss = descend(weights, points, oneHot)) {
                    if (step % 50 == 0) {
                        System.out.printf(Locale.ROOT, "step %d: loss %.4f, %d live bytes%n", step,
                            loss.doubleValue(), Tensors.stats().liveBytes());
                    }
                }
            }

            MSTensor accuracy = logits(List.of(weights), rings(labels, 2)).argmax(1).equal(labels).mean();
            System.out.printf(Locale.ROOT, "accuracy on new points: %.3f, on %s with %d host fallbacks%n",
                accuracy.doubleValue(), accuracy.device(), Tensors.stats().hostFallbacks());
        }
    }

    /** Replaces the weights with better ones, and returns the loss that the old ones had. */
    private static MSTensor descend(MSTensor[] weights, MSTensor points, MSTensor oneHot) {
        try (TensorScope scope = TensorScope.open(); GraphMode graph = Tensors.graphMode()) {
            ValueAndGrad<List<MSTensor>> loss =
                Tensors.valueAndGrad(w -> logits(w, points).softmax().mul(oneHot).sum(1).log().mean().neg(),
                    List.of(weights));
            MSTensor[] wanted = new MSTensor[weights.length + 1];
            for (int i = 0; i < weights.length; i++) {
                wanted[i] = weights[i].sub(loss.grad().get(i).mul(LEARNING_RATE));
            }
            wanted[weights.length] = loss.value();

            // One evaluation for the whole step lets its elementwise ops fuse.
            List<MSTensor> values = Tensors.evaluate(wanted);
            for (int i = 0; i < weights.length; i++) {
                weights[i].free();
                weights[i] = scope.keep(values.get(i));
            }
            return scope.keep(values.get(weights.length));
        }
    }

    private static MSTensor logits(List<MSTensor> w, MSTensor points) {
        return points.matmul(w.get(0)).add(w.get(1)).relu().matmul(w.get(2)).add(w.get(3));
    }

    private static MSTensor weight(InitType init, int... shape) {
        return Tensors.initialize(shape, init, FLOAT32, shape[0], 0).to("gpu");
    }

    /** Returns a noisy point for each label, on a ring whose radius the label gives. */
    private static MSTensor rings(MSTensor labels, long seed) {
        MSTensor angles = Tensors.uniform(labels.getShape(), Math.PI, FLOAT32, seed, 0).to("gpu");
        MSTensor noise = Tensors.randomNormal(labels.getShape(), 0.1, FLOAT32, seed, 1).to("gpu");
        MSTensor radii = noise.add(labels.astype(FLOAT32).mul(0.8)).add(0.2);
        return Tensors.stack(List.of(radii.mul(angles.cos()), radii.mul(angles.sin())), 1);
    }
}
