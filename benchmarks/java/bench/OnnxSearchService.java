package bench;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/**
 * The example SearchService on ONNX Runtime for Java, with its default settings. Java has no tokenizer of its own, so
 * this one pays for none: it looks texts up in a file of ids. Usage: OnnxSearchService LINES MODEL TOKENS
 */
public final class OnnxSearchService {
    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final Map<String, long[]> tokens = new HashMap<>();
    private final List<float[]> embeddings = new ArrayList<>();
    private final List<String> lines;
    private final OrtSession session;

    private OnnxSearchService(String[] files) throws IOException, OrtException {
        lines = Files.readAllLines(Path.of(files[0]));
        session = environment.createSession(files[1]);
        for (String row : Files.readAllLines(Path.of(files[2]))) {
            String[] cells = row.split("\t");
            tokens.put(cells[0], Arrays.stream(cells).skip(1).mapToLong(Long::parseLong).toArray());
        }
        lines.forEach(line -> embeddings.add(embed(line)));
    }

    public static void main(String[] arguments) throws IOException, OrtException {
        OnnxSearchService service = new OnnxSearchService(arguments);
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setExecutor(Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors()));
        server.createContext("/", service::answer);
        server.start();
        System.out.println("listening on 127.0.0.1:" + server.getAddress().getPort());
    }

    private float[] embed(String text) {
        try {
            return OnnxEmbeddingService.embed(environment, session, tokens.get(text));
        } catch (OrtException e) {
            throw new IllegalStateException(e);
        }
    }

    private void answer(HttpExchange exchange) throws IOException {
        float[] query = embed(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8));
        double[] cosines = embeddings.stream().mapToDouble(embedding -> dot(embedding, query)).toArray();
        StringBuilder matches = new StringBuilder();
        IntStream.range(0, cosines.length).boxed().sorted(Comparator.comparingDouble(row -> -cosines[row])).limit(3)
            .forEach(row -> matches.append(String.format(Locale.ROOT, "%.4f\t%s\n", cosines[row], lines.get(row))));
        byte[] body = matches.toString().getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(200, body.length);
        try (OutputStream out = exchange.getResponseBody()) {
            out.write(body);
        }
    }

    private static float dot(float[] left, float[] right) {
        float sum = 0;
        for (int i = 0; i < left.length; i++) {
            sum += left[i] * right[i];
        }
        return sum;
    }
}
