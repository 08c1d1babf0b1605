package bench;

import com.mindspore.PythonFunction;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** One embedding service under 8 clients, in a process of its own. */
final class Embeddings {
    private static final int CLIENTS = 8;
    private static final int WARMING = 800;
    private static final int TURNS = 10;
    private static final int TURN = 100;
    /** The first answer to each text, which every later one of any side must match. */
    private static final Map<String, double[]> ANSWERS = new ConcurrentHashMap<>();

    private final Process service;
    private final double[] waits = new double[TURNS * TURN];
    private URI address;
    private long spent;

    private Embeddings(List<String> java, List<String> files, String side) throws IOException {
        List<String> command = new ArrayList<>(java);
        command.add("-Dmstensor.device=cpu");
        command.addAll(side.equals("onnx") ? List.of(OnnxEmbeddingService.class.getName(), files.get(1), files.get(3))
            : List.of("-Dprovider=" + side, "EmbeddingService", files.get(1), files.get(3), "0"));
        service = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    }

    /**
     * Returns each side's processor seconds for a request, and the 99th percentile of its clients' waits. The sides
     * take short turns, so that all meet the same machine.
     *
     * @param sides "onnx" for ONNX Runtime for Java, or else the provider that our service uses
     */
    static double[] measure(List<String> java, String... sides) throws IOException {
        List<String> files = PythonFunction.of("peers:search_files").invoke("build/bench");
        List<String> lines = Files.readAllLines(Path.of(files.get(0)));
        List<Embeddings> running = new ArrayList<>();
        try {
            for (String side : sides) {
                running.add(new Embeddings(java, files, side));
            }
            for (Embeddings each : running) {
                each.address = URI.create(each.service.inputReader().readLine().replace("listening on ", "http://"));
                each.ask(lines, WARMING);
            }
            for (int turn = 0; turn < TURNS; turn++) {
                for (Embeddings each : running) {
                    each.spent -= each.processorTime();
                    System.arraycopy(each.ask(lines, TURN), 0, each.waits, turn * TURN, TURN);
                    each.spent += each.processorTime();
                }
            }
            return running.stream().map(Embeddings::figures).flatMapToDouble(Arrays::stream).toArray();
        } finally {
            running.forEach(each -> each.service.destroyForcibly());
        }
    }

    private double[] ask(List<String> lines, int requests) {
        return Services.ask(address.resolve("/embed"), lines, CLIENTS, requests, Embeddings::agrees);
    }

    private long processorTime() {
        return service.info().totalCpuDuration().orElseThrow().toNanos();
    }

    private double[] figures() {
        Arrays.sort(waits);
        return new double[] {spent / 1e9 / waits.length, waits[waits.length * 99 / 100]};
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
