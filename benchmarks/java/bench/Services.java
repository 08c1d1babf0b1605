package bench;

import com.mindspore.PythonFunction;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiPredicate;

/** The processor time that a search service, in a process of its own, spends on a request. */
final class Services {
    private static final int WARMING = 600;
    private static final int MEASURED = 500;
    /** It keeps its connections. Opening them in each turn would be the slowest hundredth of the waits. */
    private static final HttpClient CLIENT =
        HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY).build();

    private Services() {
    }

    static double ours(List<String> java, int clients) throws IOException {
        return measure(java, List.of("SearchService", files().get(0), "0"), clients);
    }

    static double onnx(List<String> java, int clients) throws IOException {
        List<String> program = new ArrayList<>(files());
        program.add(0, OnnxSearchService.class.getName());
        return measure(java, program, clients);
    }

    private static List<String> files() {
        return PythonFunction.of("peers:search_files").invoke("build/bench");
    }

    private static double measure(List<String> java, List<String> program, int clients) throws IOException {
        List<String> command = new ArrayList<>(java);
        command.addAll(program);
        List<String> lines = Files.readAllLines(Path.of(files().get(0)));
        Process service = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try (BufferedReader output =
            new BufferedReader(new InputStreamReader(service.getInputStream(), StandardCharsets.UTF_8))) {
            URI address = URI.create(output.readLine().replace("listening on ", "http://"));
            // Each query is one of the lines, which must then be its own best match.
            BiPredicate<String, String> isRight = (line, answer) -> answer.startsWith("1.0000\t" + line + "\n");
            ask(address, lines, clients, WARMING, isRight);
            long before = service.info().totalCpuDuration().orElseThrow().toNanos();
            ask(address, lines, clients, MEASURED, isRight);
            return (service.info().totalCpuDuration().orElseThrow().toNanos() - before) / 1e9 / MEASURED;
        } finally {
            service.destroy();
        }
    }

    /** Posts the lines in turn, checks each answer, and returns the seconds that each took. */
    static double[] ask(URI address, List<String> lines, int clients, int requests,
        BiPredicate<String, String> isRight) {
        double[] waits = new double[requests];
        CompletableFuture<?>[] running = new CompletableFuture<?>[clients];
        for (int first = 0; first < clients; first++) {
            int start = first;
            running[first] = CompletableFuture.runAsync(() -> {
                for (int i = start; i < requests; i += clients) {
                    String line = lines.get(i % lines.size());
                    long sent = System.nanoTime();
                    String answer = post(address, line);
                    waits[i] = (System.nanoTime() - sent) / 1e9;
                    Samples.require(isRight.test(line, answer));
                }
            }, task -> new Thread(task).start());
        }
        CompletableFuture.allOf(running).join();
        return waits;
    }

    private static String post(URI address, String text) {
        try {
            return CLIENT.send(HttpRequest.newBuilder(address).POST(HttpRequest.BodyPublishers.ofString(text)).build(),
                HttpResponse.BodyHandlers.ofString()).body();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }
}
