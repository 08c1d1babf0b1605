package bench;

import com.mindspore.MSTensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Measures each row's two sides in turn, prints the ratios and writes them as JSON. Usage: Report FILE REGEX */
public final class Report {
    private static final int ROUNDS = 5;
    private static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    private static final String[] JVM_OPTIONS = {"-Dmstensor.device=cpu", "--enable-native-access=ALL-UNNAMED"};

    private final Pattern wanted;
    private final List<String> rows = new ArrayList<>();

    private Report(String wanted) {
        this.wanted = Pattern.compile(wanted);
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("mstensor.device", "cpu");
        Report report = new Report(arguments[1]);
        report.measureAll();
        Path file = Path.of(arguments[0]);
        Files.createDirectories(file.getParent());
        Files.writeString(file, "{\"jvm\": " + quoted(System.getProperty("java.vm.name") + " " + Runtime.version())
            + ", \"rows\": [\n" + String.join(",\n", report.rows) + "\n]}\n");
    }

    private void measureAll() throws Exception {
        String copy = "the plain Java copy";
        row("Java setData, 4.9 MB", "cpu", copy, 1.1, jmh("LargeCopies.set", 1), jmh("LargeCopies.plainSet", 1));
        row("Java getFloatData, 4.9 MB", "cpu", copy, 1.1, jmh("LargeCopies.get", 1), jmh("LargeCopies.plainGet", 1));
        row("Java create and free, 4.9 MB", "cpu", copy, 1.1, jmh("LargeCopies.createAndFree", 1),
            jmh("LargeCopies.plainCreate", 1));
        row("Two Java threads copying 4.9 MB", "cpu", "two threads of plain copies", 1.2, jmh("LargeCopies.set", 2),
            jmh("LargeCopies.plainSet", 2));

        String call = "an empty JPype call";
        Callable<Double> empty = jmh("SmallCalls.empty", 1);
        row("Java setData, 64 bytes", "cpu", call, 4, jmh("SmallCalls.set", 1), empty);
        row("Java getFloatData, 64 bytes", "cpu", call, 4, jmh("SmallCalls.get", 1), empty);
        row("Java create and free, 64 bytes", "cpu", call, 10, jmh("SmallCalls.createAndFree", 1), empty);
        row("Java 64-byte calls from a worker thread", "cpu", "the main thread", 2, () -> {
            FutureTask<Double> work = new FutureTask<>(Report::timeSmallCalls);
            new Thread(work).start();
            return work.get();
        }, Report::timeSmallCalls);

        row("Java setData, predict and getFloatData on LeNet", "cpu", "ONNX Runtime for Java", 1.25,
            jmh("LeNet.ours", 1), jmh("LeNet.theirs", 1));
        row("ModelParallelRunner, two workers of one thread", "cpu", "one worker", 0.6, jmh("Workers.two", 2),
            jmh("Workers.one", 2));
        row("Java top 10 of index @ query, 100,000 by 384", "cpu", "NumPy with argpartition", 1,
            jmh("Search.ours", 1), jmh("Search.numpy", 1));

        row("Java's first tensor, Python's start included", "cpu", "import numpy", 6,
            () -> timeProcess(JAVA, JVM_OPTIONS[0], JVM_OPTIONS[1], "-cp", System.getProperty("java.class.path"),
                FirstTensor.class.getName()),
            () -> timeProcess(System.getenv("MSTENSOR_PYTHON"), "-c", "import numpy"));
        row("Java 64 MiB into the device's buffer and back", MSTensor.createTensor("", 0f).to("gpu").device(),
            "two NumPy copies", 3, jmh("GpuRoundTrip.ours", 1), jmh("GpuRoundTrip.numpy", 1));
    }

    private void row(String work, String device, String against, double target, Callable<Double> ours,
        Callable<Double> theirs) throws Exception {
        if (!wanted.matcher(work).find()) {
            return;
        }
        double[][] seconds = new double[2][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            seconds[0][round] = ours.call();
            seconds[1][round] = theirs.call();
        }
        double our = median(seconds[0]);
        double their = median(seconds[1]);
        System.out.printf(Locale.ROOT, "%-46s %10.1f us %6.2f x %s (target %s) on %s%n", work, our * 1e6, our / their,
            against, target, device);
        rows.add(String.format(Locale.ROOT, "{\"work\": %s, \"on\": %s, \"against\": %s, \"ours_seconds\": %.4e, "
            + "\"theirs_seconds\": %.4e, \"ratio\": %.3f, \"target\": %s}", quoted(work), quoted(device),
            quoted(against), our, their, our / their, target));
    }

    private static Callable<Double> jmh(String benchmark, int threads) {
        return () -> new Runner(new OptionsBuilder().include(Pattern.quote(benchmark) + "$").threads(threads)
            .mode(Mode.AverageTime).timeUnit(TimeUnit.SECONDS).forks(1).jvmArgs(JVM_OPTIONS)
            .warmupIterations(4).warmupTime(TimeValue.milliseconds(250))
            .measurementIterations(5).measurementTime(TimeValue.milliseconds(200))
            .shouldFailOnError(true).verbosity(VerboseMode.SILENT).build())
            .runSingle().getPrimaryResult().getStatistics().getPercentile(50);
    }

    /** Timed by hand, since JMH never runs a benchmark on the main thread. */
    private static double timeSmallCalls() {
        SmallCalls calls = new SmallCalls();
        calls.create();
        int rounds = 30_000;
        long start = 0;
        for (int round = -rounds; round < rounds; round++) {
            start = round == 0 ? System.nanoTime() : start;
            calls.set();
            calls.get();
            calls.createAndFree();
        }
        double seconds = (System.nanoTime() - start) / 1e9 / rounds;
        calls.check();
        return seconds;
    }

    private static double timeProcess(String... command) throws IOException, InterruptedException {
        long start = System.nanoTime();
        Samples.require(new ProcessBuilder(command).inheritIO().start().waitFor() == 0);
        return (System.nanoTime() - start) / 1e9;
    }

    private static double median(double[] values) {
        Arrays.sort(values);
        return values[values.length / 2];
    }

    private static String quoted(String text) {
        return '"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"';
    }
}
