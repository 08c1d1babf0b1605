package bench;

import com.mindspore.PythonFunction;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The embedding service under 8 clients, in a process of its own. */
final class Embeddings {
    private static final int CLIENTS = 8;
    private static final int WARMING = 1000;
    private static final int MEASURED = 1000;
    /** The first answer to each text, which every later one of either side must match. */
    private static final Map<String, double[]> ANSWERS = new ConcurrentHashMap<>();

    private Embeddings() {
    }

    /**
     * Returns the processor's seconds for each request, and the 99th percentile of the clients' waits.
     *
     * @param side "onnx" for ONNX Runtime for Java, or else the provider that our service uses
     */
    static double[] measure(List<String> java, String side) throws IOException {
        List<String> files = PythonFunction.of("peers:search_files").invoke("build/bench");
        List<String> command = new ArrayList<>(java);
        command.addAll(side.equals("onnx") ? List.of(OnnxEmbeddingService.class.getName(), files.get(1), files.get(2))
            : List.of("-Dmstensor.device=cpu", "-Dprovider=" + side, "EmbeddingService", files.get(1), files.get(3),
                "0"));
        List<String> lines = Files.readAllLines(Path.of(files.get(0)));
        Process service = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try (BufferedReader output =
            new BufferedReader(new InputStreamReader(service.getInputStream(), StandardCharsets.UTF_8))) {
            URI address = URI.create(output.readLine().replace("listening on ", "http://") + "/embed");
            Services.ask(address, lines, CLIENTS, WARMING, Embeddings::agrees);
            long before = service.info().totalCpuDuration().orElseThrow().toNanos();
            double[] waits = Services.ask(address, lines, CLIENTS, MEASURED, Embeddings::agrees);
            long spent = service.info().totalCpuDuration().orElseThrow().toNanos() - before;
            Arrays.sort(waits);
            return new double[] {spent / 1e9 / MEASURED, waits[MEASURED * 99 / 100]};
        } finally {
            service.destroyForcibly();
        }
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
