package bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.ModelOptions;
import com.mindspore.PythonFunction;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.text.TextStream;
import com.mindspore.text.Tokenizer;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.LongStream;

/**
 * Greedy generation from distilgpt2 with its cache, in a process for each side so that each has its own peak memory.
 * Ours tokenizes and decodes, as the example Generate does. ONNX Runtime for Java has no tokenizer, and pays for none.
 */
public final class Generation {
    private static final String PROMPT = "The best way to learn a language is";
    private static final long[] PROMPT_IDS = {464, 1266, 835, 284, 2193, 257, 3303, 318};
    private static final int TOKENS = 48;
    private static final int ROUNDS = 4;
    private static final String PAST = "past_key_values";
    private static String firstAnswer;

    private Generation() {
    }

    /** Prints the seconds for a token, the peak bytes and the tokens. Usage: Generation SIDE MODEL TOKENIZER */
    public static void main(String[] arguments) throws Exception {
        Callable<long[]> side =
            arguments[0].equals("onnx") ? onnx(arguments[1]) : ours(arguments[0], arguments[1], arguments[2]);
        long[] tokens = side.call();
        double[] seconds = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            Samples.require(Arrays.equals(tokens, side.call()));
            seconds[round] = (System.nanoTime() - start) / 1e9 / TOKENS;
        }
        Arrays.sort(seconds);
        String peak = Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(line -> line.startsWith("VmHWM")).findFirst().orElseThrow().replaceAll("\\D", "");
        System.out.println(seconds[ROUNDS / 2] + " " + 1024 * Long.parseLong(peak) + " " + Arrays.toString(tokens));
    }

    /**
     * Returns a side's seconds for each token and its peak bytes. Every side must give the same tokens.
     *
     * @param side "onnx" for ONNX Runtime for Java, or else the provider that our model uses
     */
    static double[] measure(List<String> java, String side) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(java);
        command.addAll(List.of("-Dmstensor.device=cpu", Generation.class.getName(), side));
        command.addAll(PythonFunction.of("peers:generation_files").<List<String>>invoke());
        Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String[] answer = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).split(" ", 3);
        Samples.require(process.waitFor() == 0);
        firstAnswer = firstAnswer == null ? answer[2] : firstAnswer;
        Samples.require(firstAnswer.equals(answer[2]));
        return new double[] {Double.parseDouble(answer[0]), Double.parseDouble(answer[1])};
    }

    private static Callable<long[]> ours(String provider, String modelFile, String tokenizerFile) {
        Model model = Model.load(Path.of(modelFile), new ModelOptions().providers(provider));
        Tokenizer tokenizer = Tokenizer.load(Path.of(tokenizerFile));
        return () -> generate(model, tokenizer);
    }

    private static long[] generate(Model model, Tokenizer tokenizer) {
        Map<String, MSTensor> prompt = tokenizer.encode(List.of(PROMPT));
        long[] ids = prompt.get("input_ids").toLongArray();
        prompt.values().forEach(MSTensor::free);
        TextStream text = tokenizer.stream(ids);
        Map<String, MSTensor> cache = new HashMap<>();
        model.getInputShapes().keySet().stream().filter(name -> name.startsWith(PAST))
            .forEach(name -> cache.put(name, Tensors.zeros(1, 12, 0, 64)));
        long[] tokens = new long[TOKENS];
        for (int at = 0, seen = 0; at < TOKENS; at++) {
            try (TensorScope scope = TensorScope.open()) {
                Map<String, MSTensor> inputs = new HashMap<>(cache);
                step(ids, seen).forEach((name, values) -> inputs.put(name, Tensors.of(values)));
                seen += ids.length;
                Map<String, MSTensor> outputs = model.run(inputs);
                cache.values().forEach(MSTensor::free);
                cache.replaceAll((name, old) -> scope.keep(outputs.get(name.replace(PAST, "present"))));
                tokens[at] = outputs.get("logits").argmax(-1).toLongArray()[ids.length - 1];
                ids = new long[] {tokens[at]};
                text.add(tokens[at]);
            }
        }
        cache.values().forEach(MSTensor::free);
        return tokens;
    }

    private static Callable<long[]> onnx(String modelFile) throws OrtException {
        OrtEnvironment environment = OrtEnvironment.getEnvironment();
        OrtSession session = environment.createSession(modelFile);
        Map<String, OnnxTensor> empty = new HashMap<>();
        for (String name : session.getInputNames()) {
            if (name.startsWith(PAST)) {
                empty.put(name,
                    OnnxTensor.createTensor(environment, FloatBuffer.allocate(0), new long[] {1, 12, 0, 64}));
            }
        }
        return () -> generate(environment, session, empty);
    }

    /** The cache goes from one result into the next call without a copy. */
    private static long[] generate(OrtEnvironment environment, OrtSession session, Map<String, OnnxTensor> empty)
        throws OrtException {
        Map<String, OnnxTensor> inputs = new HashMap<>(empty);
        OrtSession.Result previous = null;
        long[] ids = PROMPT_IDS;
        long[] tokens = new long[TOKENS];
        for (int at = 0, seen = 0; at < TOKENS; at++) {
            Map<String, long[][]> step = step(ids, seen);
            for (Map.Entry<String, long[][]> each : step.entrySet()) {
                inputs.put(each.getKey(), OnnxTensor.createTensor(environment, each.getValue()));
            }
            seen += ids.length;
            OrtSession.Result result = session.run(inputs);
            step.keySet().forEach(name -> inputs.get(name).close());
            if (previous != null) {
                previous.close();
            }
            previous = result;
            for (String name : empty.keySet()) {
                inputs.put(name, (OnnxTensor) result.get(name.replace(PAST, "present")).orElseThrow());
            }
            FloatBuffer logits = ((OnnxTensor) result.get(0)).getFloatBuffer();
            int last = logits.remaining() / ids.length * (ids.length - 1);
            int best = last;
            for (int i = last; i < logits.limit(); i++) {
                best = logits.get(i) > logits.get(best) ? i : best;
            }
            tokens[at] = best - last;
            ids = new long[] {tokens[at]};
        }
        previous.close();
        return tokens;
    }

    private static Map<String, long[][]> step(long[] ids, int seen) {
        return Map.of("input_ids", new long[][] {ids},
            "position_ids", new long[][] {LongStream.range(seen, seen + ids.length).toArray()},
            "attention_mask", new long[][] {LongStream.generate(() -> 1).limit(seen + ids.length).toArray()});
    }
}
