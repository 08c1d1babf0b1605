import com.mindspore.CancelledException;
import com.mindspore.MSTensorException;
import com.mindspore.TensorArgumentException;
import com.mindspore.TensorMemoryException;
import com.mindspore.Tensors;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.GracefulHandler;
import org.eclipse.jetty.util.Callback;

/**
 * Serves sentence embeddings on Jetty, with a deadline, a bounded queue, a health check and Prometheus metrics.
 *
 * <pre>
 * java -jar target/embeddings.jar model.onnx tokenizer.json 8080
 * curl --data 'how do I free memory?' --header 'Timeout-Millis: 200' 127.0.0.1:8080/embed
 * </pre>
 *
 * <p>{@code -Dhost} is the address to listen on, this machine's by default. {@code -Dprovider} is what runs the model.
 */
public final class EmbeddingService extends Handler.Abstract {
    private static final System.Logger LOG = System.getLogger(EmbeddingService.class.getName());
    private static final Duration LONGEST_TIME = Duration.ofSeconds(10);
    private static final int LONGEST_TEXT = 1 << 16;
    private static final int MOST_WAITING = 64;

    private final Embedder embedder;
    private final Semaphore workers = new Semaphore(Runtime.getRuntime().availableProcessors(), true);
    private final Map<Integer, Long> answers = new ConcurrentSkipListMap<>();

    private record Answer(int status, String text) {
    }

    private EmbeddingService(Embedder embedder) {
        this.embedder = embedder;
    }

    public static void main(String[] args) throws Exception {
        if (args.length != 3) {
            System.err.println("usage: EmbeddingService MODEL.onnx TOKENIZER.json PORT (0 picks a free one)");
            System.exit(2);
        }
        String provider = System.getProperty("provider", "mstensor");
        Embedder embedder = new Embedder(Path.of(args[0]), Path.of(args[1]), provider);
        embedder.embed("Is it ready?", Duration.ofMinutes(1));

        Server server = new Server();
        ServerConnector connector = new ServerConnector(server);
        connector.setHost(System.getProperty("host", "127.0.0.1"));
        connector.setPort(Integer.parseInt(args[2]));
        server.addConnector(connector);
        // At SIGTERM, Jetty refuses new requests, waits for those under way, and then stops this handler.
        server.setHandler(new GracefulHandler(new EmbeddingService(embedder)));
        server.setStopTimeout(LONGEST_TIME.plusSeconds(5).toMillis());
        server.setStopAtShutdown(true);
        server.start();
        System.out.println("listening on " + connector.getHost() + ":" + connector.getLocalPort());
    }

    @Override
    public boolean handle(Request request, Response response, Callback callback) throws Exception {
        Answer answer = switch (request.getMethod() + " " + Request.getPathInContext(request)) {
            case "POST /embed" -> counted(embed(request));
            case "GET /health", "HEAD /health" -> health();
            case "GET /metrics", "HEAD /metrics" -> metrics();
            default -> new Answer(404, "expected POST /embed, GET /health or GET /metrics");
        };
        response.setStatus(answer.status());
        response.getHeaders().put(HttpHeader.CONTENT_TYPE,
            answer.text().startsWith("[") ? "application/json" : "text/plain; charset=utf-8");
        Content.Sink.write(response, true, answer.text() + "\n", callback);
        return true;
    }

    @Override
    protected void doStop() throws Exception {
        super.doStop();
        embedder.close();
        System.out.println("stopped with " + Tensors.stats().liveTensors() + " live tensors");
    }

    private Answer embed(Request request) throws IOException, InterruptedException {
        byte[] body = Content.Source.asInputStream(request).readNBytes(LONGEST_TEXT + 1);
        String millis = request.getHeaders().get("Timeout-Millis");
        if (body.length == 0 || body.length > LONGEST_TEXT || millis != null && !millis.matches("[0-9]{1,9}")) {
            return new Answer(400, "expected 1 to " + LONGEST_TEXT + " bytes of text, and Timeout-Millis as a number");
        }
        String text;
        try {
            text = StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(body)).toString();
        } catch (CharacterCodingException e) {
            return new Answer(400, "expected UTF-8");
        }
        long allowed = Math.min(LONGEST_TIME.toNanos(), millis == null ? Long.MAX_VALUE
            : TimeUnit.MILLISECONDS.toNanos(Long.parseLong(millis)));
        return compute(text, request.getBeginNanoTime() + allowed);
    }

    /** The time in the queue counts towards the deadline. */
    private Answer compute(String text, long deadline) throws InterruptedException {
        if (workers.getQueueLength() >= MOST_WAITING) {
            return new Answer(503, "too many requests are waiting");
        }
        if (!workers.tryAcquire(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
            return new Answer(504, "the deadline passed in the queue");
        }
        try {
            float[] vector = embedder.embed(text, Duration.ofNanos(deadline - System.nanoTime()));
            return new Answer(200, Arrays.toString(vector));
        } catch (CancelledException e) {
            return new Answer(e.isTimeout() ? 504 : 503, e.getMessage());
        } catch (TensorArgumentException e) {
            return new Answer(400, e.getMessage());
        } catch (TensorMemoryException e) {
            return new Answer(503, "there is no memory for this request now");
        } catch (MSTensorException e) {
            LOG.log(System.Logger.Level.ERROR, "could not embed a text", e);
            return new Answer(500, "the model failed");
        } finally {
            workers.release();
        }
    }

    /** Runs the model, past the queue, so that a busy service is not taken for a dead one. */
    private Answer health() {
        try {
            embedder.embed("Is it ready?", LONGEST_TIME);
            return new Answer(200, "ok");
        } catch (MSTensorException e) {
            LOG.log(System.Logger.Level.ERROR, "the health check failed", e);
            return new Answer(503, "the model does not run");
        }
    }

    private Answer metrics() {
        StringBuilder text = new StringBuilder();
        Tensors.stats().asMap().forEach((name, value) -> text.append("mstensor_" + name + " " + value + "\n"));
        answers.forEach((status, count) ->
            text.append("embed_requests_total{status=\"" + status + "\"} " + count + "\n"));
        return new Answer(200, text + "embed_requests_waiting " + workers.getQueueLength());
    }

    private Answer counted(Answer answer) {
        answers.merge(answer.status(), 1L, Long::sum);
        return answer;
    }
}
