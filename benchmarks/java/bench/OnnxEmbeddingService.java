package bench;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.mindspore.PythonFunction;
import com.mindspore.PythonObject;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.util.Callback;

/**
 * The example EmbeddingService on ONNX Runtime for Java, with the same server, queue and threads. Java has no
 * tokenizer, so one call gets the ids from the same library. Usage: OnnxEmbeddingService MODEL TOKENIZER
 */
public final class OnnxEmbeddingService extends Handler.Abstract {
    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final Semaphore workers = new Semaphore(Runtime.getRuntime().availableProcessors(), true);
    private final PythonObject tokenizer;
    private final OrtSession session;

    private OnnxEmbeddingService(String model, String vocabulary) throws OrtException {
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            options.setIntraOpNumThreads(1);
            session = environment.createSession(model, options);
        }
        tokenizer = PythonFunction.of("peers:bare_tokenizer").invoke(vocabulary);
    }

    public static void main(String[] arguments) throws Exception {
        Server server = new Server();
        ServerConnector connector = new ServerConnector(server);
        connector.setHost("127.0.0.1");
        server.addConnector(connector);
        server.setHandler(new OnnxEmbeddingService(arguments[0], arguments[1]));
        server.start();
        System.out.println("listening on 127.0.0.1:" + connector.getLocalPort());
    }

    @Override
    public boolean handle(Request request, Response response, Callback callback) throws Exception {
        String text = Content.Source.asString(request, StandardCharsets.UTF_8);
        String answer;
        workers.acquire();
        try {
            List<Long> ids = tokenizer.call(text);
            answer = Arrays.toString(embed(environment, session, ids.stream().mapToLong(id -> id).toArray()));
        } finally {
            workers.release();
        }
        Content.Sink.write(response, true, answer + "\n", callback);
        return true;
    }

    /** Returns the mean of the tokens' states, with length 1. */
    static float[] embed(OrtEnvironment environment, OrtSession session, long[] ids) throws OrtException {
        long[][] mask = {Arrays.stream(ids).map(token -> 1).toArray()};
        try (OnnxTensor idTensor = OnnxTensor.createTensor(environment, new long[][] {ids});
            OnnxTensor maskTensor = OnnxTensor.createTensor(environment, mask);
            OnnxTensor types = OnnxTensor.createTensor(environment, new long[1][ids.length]);
            OrtSession.Result result =
                session.run(Map.of("input_ids", idTensor, "attention_mask", maskTensor, "token_type_ids", types))) {
            FloatBuffer states = ((OnnxTensor) result.get(0)).getFloatBuffer();
            float[] sum = new float[states.remaining() / ids.length];
            while (states.hasRemaining()) {
                for (int i = 0; i < sum.length; i++) {
                    sum[i] += states.get();
                }
            }
            float squares = 0;
            for (float each : sum) {
                squares += each * each;
            }
            for (int i = 0; i < sum.length; i++) {
                sum[i] /= (float) Math.sqrt(squares);
            }
            return sum;
        }
    }
}
