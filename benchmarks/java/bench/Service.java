package bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiPredicate;

/** A service in a process of its own, and the clients that post lines to it. */
final class Service {
    private static final int WARMING = 800;
    private static final int TURNS = 10;
    private static final int TURN = 100;
    /** It keeps its connections. Opening them in each turn would be the slowest hundredth of the waits. */
    private static final HttpClient CLIENT =
        HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY).build();

    private final Process process;
    private final int clients;
    private final BiPredicate<String, String> isRight;
    private final double[] waits = new double[TURNS * TURN];
    private URI address;
    private long spent;

    private Service(List<String> command, int clients, BiPredicate<String, String> isRight) throws IOException {
        process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        this.clients = clients;
        this.isRight = isRight;
    }

    /**
     * Returns each command's processor seconds for a request, and the 99th percentile of its clients' waits. The
     * services take short turns, so that all meet the same machine.
     */
    static double[] measure(List<List<String>> commands, String path, List<String> lines, int clients,
        BiPredicate<String, String> isRight) throws IOException {
        List<Service> running = new ArrayList<>();
        try {
            for (List<String> command : commands) {
                running.add(new Service(command, clients, isRight));
            }
            for (Service each : running) {
                String listening = each.process.inputReader().readLine();
                each.address = URI.create(listening.replace("listening on ", "http://")).resolve(path);
                each.ask(lines, WARMING);
            }
            for (int turn = 0; turn < TURNS; turn++) {
                for (Service each : running) {
                    each.spent -= each.processorTime();
                    System.arraycopy(each.ask(lines, TURN), 0, each.waits, turn * TURN, TURN);
                    each.spent += each.processorTime();
                }
            }
            return running.stream().map(Service::figures).flatMapToDouble(Arrays::stream).toArray();
        } finally {
            running.forEach(each -> each.process.destroyForcibly());
        }
    }

    private long processorTime() {
        return process.info().totalCpuDuration().orElseThrow().toNanos();
    }

    private double[] figures() {
        Arrays.sort(waits);
        return new double[] {spent / 1e9 / waits.length, waits[waits.length * 99 / 100]};
    }

    /** Posts the lines in turn, checks each answer, and returns the seconds that each took. */
    private double[] ask(List<String> lines, int requests) {
        double[] seconds = new double[requests];
        CompletableFuture<?>[] running = new CompletableFuture<?>[clients];
        for (int first = 0; first < clients; first++) {
            int start = first;
            running[first] = CompletableFuture.runAsync(() -> {
                for (int i = start; i < requests; i += clients) {
                    String line = lines.get(i % lines.size());
                    long sent = System.nanoTime();
                    String answer = post(line);
                    seconds[i] = (System.nanoTime() - sent) / 1e9;
                    Samples.require(isRight.test(line, answer));
                }
            }, task -> new Thread(task).start());
        }
        CompletableFuture.allOf(running).join();
        return seconds;
    }

    private String post(String text) {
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
