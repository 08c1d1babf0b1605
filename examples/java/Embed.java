import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.Tensors;
import com.mindspore.TopK;
import com.mindspore.text.Tokenizer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Prints the ten lines that are nearest in meaning to a query. Usage: Embed MODEL TOKENIZER LINES.txt QUERY */
public final class Embed {
    public static void main(String[] args) throws Exception {
        List<String> lines = Files.readAllLines(Path.of(args[2]));
        try (Model model = Model.load(Path.of(args[0])); Tokenizer words = Tokenizer.load(Path.of(args[1]), model)) {
            MSTensor query = embed(model, words, List.of(args[3]));
            MSTensor cosines = Tensors.einsum("le,qe->l", embed(model, words, lines), query);
            TopK best = cosines.topK(Math.min(10, lines.size()));
            float[] scores = best.values().toFloatArray();
            long[] rows = best.indices().toLongArray();
            for (int i = 0; i < rows.length; i++) {
                System.out.printf(Locale.ROOT, "%.4f\t%s%n", scores[i], lines.get((int) rows[i]));
            }
        }
    }

    /** Returns for each text the mean of its tokens' states, without the padding's, scaled to length 1. */
    private static MSTensor embed(Model model, Tokenizer words, List<String> texts) {
        Map<String, MSTensor> inputs = words.encode(texts, 256);
        MSTensor states = model.run(inputs).get("last_hidden_state");
        MSTensor sums = states.mul(inputs.get("attention_mask").expandDims(2)).sum(1);
        return sums.div(sums.square().sum(1).sqrt().expandDims(1));
    }
}
