import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.Model;
import com.mindspore.PythonFunction;
import com.mindspore.TensorScope;
import com.mindspore.Tensors;
import com.mindspore.TopK;
import com.mindspore.text.Tokenizer;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/**
 * Finds the lines of a UTF-8 file that are nearest in meaning to the text that a client posts. It listens on this
 * machine only, and needs a Python with the extras {@code model} and {@code text}.
 *
 * <pre>
 * java -cp "$(mstensor classpath)" SearchService.java LINES.txt 8080
 * curl --data 'how do I free memory?' 127.0.0.1:8080
 * </pre>
 */
@SuppressWarnings("try")
public final class SearchService {
    private static final String MODEL = "Xenova/all-MiniLM-L6-v2";
    private static final int MATCHES = 3;
    private static final int MOST_TOKENS = 128;
    private static final int LONGEST_QUERY = 1 << 16;

    private final Tokenizer tokenizer;
    private final Model model;
    private final List<String> lines;
    private final MSTensor embeddings;

    private SearchService(List<String> lines) {
        PythonFunction download = PythonFunction.of("huggingface_hub:hf_hub_download");
        String tokenizerFile = download.invoke(MODEL, "tokenizer.json");
        String modelFile = download.invoke(MODEL, "onnx/model.onnx");
        model = Model.load(Path.of(modelFile));
        tokenizer = Tokenizer.load(Path.of(tokenizerFile), model);
        this.lines = lines;
        try (TensorScope scope = TensorScope.open()) {
            embeddings = scope.keep(Tensors.stack(lines.stream().map(this::embed).collect(Collectors.toList()), 0));
        }
    }

    public static void main(String[] args) throws IOException {
        if (args.length != 2) {
            System.err.println("usage: SearchService LINES.txt PORT (0 picks a free one)");
            System.exit(2);
        }
        List<String> lines = Files.readString(Path.of(args[0])).replace("\ufeff", "").lines()
            .filter(line -> !line.isBlank()).collect(Collectors.toList());
        if (lines.isEmpty()) {
            System.err.println("expected lines of text in " + args[0] + ", got none");
            System.exit(1);
        }
        SearchService service = new SearchService(lines);
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1])), 0);
        server.setExecutor(Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors()));
        server.createContext("/", service::answer);
        server.start();
        System.out.println("listening on 127.0.0.1:" + server.getAddress().getPort());
    }

    /** Returns the mean of the tokens' states, with length 1. */
    private MSTensor embed(String text) {
        try (TensorScope scope = TensorScope.open()) {
            MSTensor states = model.run(tokenizer.encode(List.of(text), MOST_TOKENS)).get("last_hidden_state");
            MSTensor sum = states.sum(0, 1); // Scaled to length 1, the sum is the mean.
            return scope.keep(sum.div(sum.matmul(sum).sqrt()));
        }
    }

    /** Returns a cosine and a line for each match, best first. */
    private String search(String query) {
        try (TensorScope scope = TensorScope.open()) {
            TopK best = embeddings.matmul(embed(query)).topK(Math.min(MATCHES, lines.size()));
            float[] cosines = best.values().getFloatData();
            long[] rows = best.indices().getLongData();
            StringBuilder matches = new StringBuilder();
            for (int i = 0; i < rows.length; i++) {
                matches.append(String.format(Locale.ROOT, "%.4f\t%s\n", cosines[i], lines.get((int) rows[i])));
            }
            return matches.toString();
        }
    }

    private void answer(HttpExchange exchange) throws IOException {
        byte[] query = exchange.getRequestBody().readNBytes(LONGEST_QUERY + 1);
        if (query.length == 0 || query.length > LONGEST_QUERY) {
            reply(exchange, 400, "expected a posted text of 1 to " + LONGEST_QUERY + " bytes\n");
            return;
        }
        try {
            reply(exchange, 200, search(new String(query, StandardCharsets.UTF_8)));
        } catch (MSTensorException e) {
            reply(exchange, 500, e.getMessage() + "\n");
        }
    }

    private static void reply(HttpExchange exchange, int status, String text) throws IOException {
        byte[] body = text.getBytes(StandardCharsets.UTF_8);
        exchange.getResponseHeaders().set("Content-Type", "text/plain; charset=utf-8");
        exchange.sendResponseHeaders(status, body.length);
        try (OutputStream out = exchange.getResponseBody()) {
            out.write(body);
        }
    }
}
