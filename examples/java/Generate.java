import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.text.TextStream;
import com.mindspore.text.Tokenizer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Continues a prompt with GPT-2, and prints each token as it comes. Usage: Generate MODEL TOKENIZER PROMPT TOKENS */
public final class Generate {
    public static void main(String[] args) {
        try (Model model = Model.load(Path.of(args[0])); Tokenizer words = Tokenizer.load(Path.of(args[1]))) {
            long[] ids = words.encode(List.of(args[2])).get("input_ids").toLongArray();
            long end = words.tokenId("<|endoftext|>");
            TextStream text = words.stream(ids);
            Map<String, MSTensor> cache = new HashMap<>(); // Each layer's keys and values, for no tokens yet.
            model.getInputShapes().keySet().stream().filter(name -> name.startsWith("past_key_values"))
                .forEach(name -> cache.put(name, Tensors.zeros(1, 12, 0, 64)));
            for (int seen = 0, left = Integer.parseInt(args[3]); left > 0 && ids[ids.length - 1] != end; left--) {
                try (TensorScope scope = TensorScope.open()) {
                    Map<String, MSTensor> inputs = new HashMap<>(cache);
                    inputs.put("input_ids", Tensors.of(new long[][] {ids}));
                    inputs.put("position_ids", Tensors.arange(seen, seen + ids.length).reshape(1, -1));
                    seen += ids.length;
                    inputs.put("attention_mask", Tensors.full(new int[] {1, seen}, 1L));
                    Map<String, MSTensor> outputs = model.run(inputs);
                    cache.values().forEach(MSTensor::free);
                    cache.replaceAll((key, old) -> scope.keep(outputs.get(key.replace("past_key_values", "present"))));
                    ids = new long[] {outputs.get("logits").argmax(-1).toLongArray()[ids.length - 1]};
                    System.out.print(text.add(ids[0]));
                }
            }
            System.out.println(text.finish());
        }
    }
}
