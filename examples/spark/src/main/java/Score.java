import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.Tensors;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.SparkFiles;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;

/** Runs a model over each row of an npy file, on Spark's executors. Usage: Score MODEL BATCH.npy */
public final class Score {
    /** A model's output, and the process that computed it. */
    public static final class Scored implements Serializable {
        private static final long serialVersionUID = 1;

        final long process = ProcessHandle.current().pid();
        MSTensor output;
    }

    public static void main(String[] arguments) {
        List<MSTensor> rows = new ArrayList<>();
        MSTensor batch = Tensors.load(Path.of(arguments[1]));
        for (int row = 0; row < batch.getShape()[0]; row++) {
            rows.add(batch.take(Tensors.of(new int[] {row}), 0));
        }

        // Spark 4 otherwise hides the context's files from a session's tasks.
        SparkSession spark = SparkSession.builder().appName("mstensor")
            .config("spark.sql.artifact.isolation.enabled", false).getOrCreate();
        spark.sparkContext().addFile(arguments[0]);
        String model = Path.of(arguments[0]).getFileName().toString();
        MapPartitionsFunction<MSTensor, Scored> score = partition -> score(SparkFiles.get(model), partition);
        List<Scored> results = spark.createDataset(rows, Encoders.javaSerialization(MSTensor.class))
            .mapPartitions(score, Encoders.javaSerialization(Scored.class)).collectAsList();
        spark.stop();

        System.out.println("driver " + ProcessHandle.current().pid());
        for (Scored result : results) {
            System.out.println("executor " + result.process + " " + Arrays.toString(result.output.getFloatData()));
        }
    }

    /** Loads the model once for a whole partition. */
    private static Iterator<Scored> score(String path, Iterator<MSTensor> partition) {
        List<Scored> results = new ArrayList<>();
        try (Model model = Model.load(Path.of(path))) {
            while (partition.hasNext()) {
                try (MSTensor input = partition.next()) {
                    Scored result = new Scored();
                    result.output = model.run(input).get(0);
                    results.add(result);
                }
            }
        }
        return results.iterator();
    }
}
