package bench;

import com.mindspore.PythonFunction;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The examples' services beside the same on ONNX Runtime for Java. The figures are {@link Service#measure}'s. */
final class Services {
    private static final int EMBEDDING_CLIENTS = 8;
    /** The first answer to each text, which every later one of any side must match. */
    private static final Map<String, double[]> ANSWERS = new ConcurrentHashMap<>();

    private Services() {
    }

    /** Ours comes first. Each query is one of the lines, which must then be its own best match. */
    static double[] search(List<String> java, int clients) throws IOException {
        List<String> files = files();
        List<List<String>> commands = List.of(command(java, "SearchService", files.get(0), "0"),
            command(java, OnnxSearchService.class.getName(), files.get(0), files.get(1), files.get(2)));
        return Service.measure(commands, "/", lines(), clients,
            (line, answer) -> answer.startsWith("1.0000\t" + line + "\n"));
    }

    /** A side is "onnx" for ONNX Runtime for Java, or else the provider that our service uses. */
    static double[] embedding(List<String> java, String... sides) throws IOException {
        String model = files().get(1);
        String tokenizer = files().get(3);
        String device = "-Dmstensor.device=cpu";
        List<List<String>> commands = Stream.of(sides).map(side -> side.equals("onnx")
            ? command(java, device, OnnxEmbeddingService.class.getName(), model, tokenizer)
            : command(java, device, "-Dprovider=" + side, "EmbeddingService", model, tokenizer, "0")).toList();
        return Service.measure(commands, "/embed", lines(), EMBEDDING_CLIENTS, Services::agrees);
    }

    private static List<String> command(List<String> java, String... rest) {
        return Stream.concat(java.stream(), Stream.of(rest)).toList();
    }

    private static List<String> files() {
        return PythonFunction.of("peers:search_files").invoke("build/bench");
    }

    private static List<String> lines() throws IOException {
        return Files.readAllLines(Path.of(files().get(0)));
    }

    private static boolean agrees(String text, String answer) {
        double[] vector = Arrays.stream(answer.substring(1, answer.indexOf(']')).split(","))
            .mapToDouble(Double::parseDouble).toArray();
        double[] first = ANSWERS.computeIfAbsent(text, any -> vector);
        double cosine = 0;
        for (int i = 0; i < first.length; i++) {
            cosine += first[i] * vector[i];
        }
        return Math.abs(cosine - 1) < 1e-5;
    }
}
