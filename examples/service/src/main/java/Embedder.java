import com.mindspore.Deadline;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelOptions;
import com.mindspore.TensorScope;
import com.mindspore.text.Tokenizer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Turns a text into a vector of length 1 with a sentence encoder, such as all-MiniLM-L6-v2. Threads may share it. */
final class Embedder implements AutoCloseable {
    private static final int MOST_TOKENS = 256;

    private final Model model;
    private final Tokenizer tokenizer;

    /** Each request gets one thread, since the server runs a request on every core. */
    Embedder(Path modelFile, Path tokenizerFile, String provider) {
        model = Model.load(modelFile, new ModelOptions().providers(provider).threads(1));
        tokenizer = Tokenizer.load(tokenizerFile, model);
    }

    /** Throws {@link com.mindspore.CancelledException} when the time is up or the thread is interrupted. */
    @SuppressWarnings("try")
    float[] embed(String text, Duration time) {
        try (Deadline deadline = Deadline.after(time); TensorScope scope = TensorScope.open()) {
            MSTensor states = model.run(tokenizer.encode(List.of(text), MOST_TOKENS)).get("last_hidden_state");
            MSTensor sum = states.sum(0, 1); // Scaled to length 1, the sum is the mean.
            return sum.div(sum.matmul(sum).sqrt()).toFloatArray();
        }
    }

    @Override
    public void close() {
        tokenizer.close();
        model.close();
    }
}
