package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Measures all the rows' sides in turn, prints the ratios and writes them as JSON. Usage: Report FILE REGEX */
public final class Report {
    private static final int ROUNDS = Integer.getInteger("rounds", 3);
    private static final int SMALL = 16;
    private static final int LARGE = 3 * 640 * 640;
    /** A row whose work ends so is in bytes. */
    private static final String PEAK_MEMORY = "peak memory";
    private static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    private static final String[] JVM_OPTIONS = {"-Dmstensor.device=cpu", "--enable-native-access=ALL-UNNAMED"};
    /** In a heap that is still growing, a side that allocates would measure the system's page faults. */
    private static final String[] WARM_HEAP = {"-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch"};

    private final Pattern wanted;
    private final List<Row> rows = new ArrayList<>();
    /** One object for each benchmark, so that rows which share a side share its measurement. */
    private final Map<String, Callable<Double>> benchmarks = new LinkedHashMap<>();

    private Report(String wanted) {
        this.wanted = Pattern.compile(wanted);
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("mstensor.device", "cpu");
        Report report = new Report(arguments[1]);
        report.addRows();
        List<String> results = report.measure();
        Path file = Path.of(arguments[0]);
        Files.createDirectories(file.getParent());
        Files.writeString(file, "{\"jvm\": " + quoted(System.getProperty("java.vm.name") + " " + Runtime.version())
            + ", \"rows\": [\n" + String.join(",\n", results) + "\n]}\n");
    }

    private void addRows() {
        String copy = "a plain Java copy";
        for (int count : new int[] {SMALL, LARGE}) {
            boolean isSmall = count == SMALL;
            String size = isSmall ? ", 64 bytes" : ", 4.9 MB";
            Callable<Double> plain = jmh("FourCalls.plainCopy", count, 1);
            Callable<Double> set = jmh("FourCalls.set", count, 1);
            Callable<Double> get = jmh("FourCalls.get", count, 1);
            Callable<Double> create = jmh("FourCalls.createAndFree", count, 1);
            row("Java setData" + size, copy, isSmall ? 8 : 1.1, set, plain);
            row("Java setData from a direct buffer" + size, copy, isSmall ? 8 : 1.1,
                jmh("FourCalls.setFromBuffer", count, 1), plain);
            row("Java getFloatData" + size, copy, isSmall ? 2 : 1.1, get, plain);
            row("Java create and free" + size, copy, isSmall ? 40 : 1.1, create, plain);
            if (!isSmall) {
                row("Java setData after an op" + size, copy, 1.1, jmh("FourCalls.setAfterAnOp", count, 1), plain);
                row("Java copyTo" + size, copy, 1.1, jmh("FourCalls.copyTo", count, 1), plain);
                row("Java getFloatData" + size, "an array's clone", 1.1, get, jmh("FourCalls.plainClone", count, 1));
            }
            row("Two Java threads in setData" + size, "one thread", 1.2, jmh("FourCalls.set", count, 2), set);
            row("Two Java threads in create and free" + size, "one thread", 1.2,
                jmh("FourCalls.createAndFree", count, 2), create);
            row("Java setData" + size, "filling an OnnxTensor's buffer", 1, set, jmh("OnnxCalls.set", count, 1));
            row("Java getFloatData" + size, "OnnxTensor", 1, get, jmh("OnnxCalls.get", count, 1));
            row("Java create and free" + size, "OnnxTensor", 1, create, jmh("OnnxCalls.createAndFree", count, 1));
        }
        row("Java add and free, 64 bytes", "3 empty JPype calls and the add in Python", 1, jmh("EagerOp.fromJava"),
            () -> 3 * jmh("EagerOp.empty").call() + jmh("EagerOp.inPython").call());
        row("Java add and free from a worker thread", "the main thread", 2, () -> {
            FutureTask<Double> work = new FutureTask<>(Report::timeEagerOps);
            new Thread(work).start();
            return work.get();
        }, Report::timeEagerOps);

        // Each of two threads makes half of the calls.
        row("A small compiled network from two Java threads", "one thread", 0.6,
            () -> jmh("CompiledNetwork.call", 0, 2).call() / 2, jmh("CompiledNetwork.call"));
        row("Java setData, predict and getFloatData on LeNet", "ONNX Runtime for Java", 1.25, jmh("LeNet.ours"),
            jmh("LeNet.theirs"));
        row("ModelParallelRunner, two workers of one thread", "one worker", 0.6, jmh("Workers.two", 0, 2),
            jmh("Workers.one", 0, 2));
        row("Java top 10 of index @ query, 100,000 by 384", "NumPy with argpartition", 1, jmh("Search.ours"),
            jmh("Search.numpy"));
        List<String> java = List.of(JAVA, JVM_OPTIONS[1], "-cp", System.getProperty("java.class.path"));
        for (int clients : new int[] {1, 4}) {
            List<Callable<Double>> both = figures(4, () -> Services.search(java, clients));
            row("SearchService's processor time, " + clients + (clients == 1 ? " client" : " clients"),
                "ONNX Runtime for Java", 1, both.get(0), both.get(2));
        }
        processRows(java);

        row("Java's first tensor, Python's start included", "import numpy", 6,
            () -> timeProcess(JAVA, JVM_OPTIONS[0], JVM_OPTIONS[1], "-cp", System.getProperty("java.class.path"),
                FirstTensor.class.getName()),
            () -> timeProcess(System.getenv("MSTENSOR_PYTHON"), "-c", "import numpy"));
        row("Java 64 MiB into the device's buffer and back", "two NumPy copies", 3, jmh("GpuRoundTrip.ours"),
            jmh("GpuRoundTrip.numpy"));
    }

    private void processRows(List<String> java) {
        String against = "ONNX Runtime for Java";
        String[] sides = {"onnx", "CPUExecutionProvider", "mstensor"};
        List<Callable<Double>> theirs = figures(2, () -> Generation.measure(java, sides[0]));
        for (String provider : List.of(sides).subList(1, sides.length)) {
            List<Callable<Double>> ours = figures(2, () -> Generation.measure(java, provider));
            String work = "distilgpt2 from Java on " + provider + ", ";
            row(work + "each token", against, 1, ours.get(0), theirs.get(0));
            row(work + PEAK_MEMORY, against, 1.25, ours.get(1), theirs.get(1));
        }
        List<Callable<Double>> all = figures(2 * sides.length, () -> Services.embedding(java, sides));
        for (int side = 1; side < sides.length; side++) {
            String service = "EmbeddingService on " + sides[side] + ", 8 clients, ";
            row(service + "processor time", against, 1, all.get(2 * side), all.get(0));
            row(service + "99th percentile", against, 1.1, all.get(2 * side + 1), all.get(1));
        }
    }

    /** Several figures from one measurement a round: the first to be asked for leaves the others theirs. */
    private static List<Callable<Double>> figures(int count, Callable<double[]> measurement) {
        Map<Integer, Double> left = new LinkedHashMap<>();
        return IntStream.range(0, count).<Callable<Double>>mapToObj(index -> () -> {
            if (!left.containsKey(index)) {
                double[] found = measurement.call();
                IntStream.range(0, count).forEach(each -> left.put(each, found[each]));
            }
            return left.remove(index);
        }).toList();
    }

    private void row(String work, String against, double target, Callable<Double> ours, Callable<Double> theirs) {
        if (wanted.matcher(work).find()) {
            rows.add(new Row(work, against, target, ours, theirs));
        }
    }

    private List<String> measure() throws Exception {
        Map<Callable<Double>, double[]> seconds = new LinkedHashMap<>();
        rows.forEach(row -> List.of(row.ours, row.theirs).forEach(side -> seconds.put(side, new double[ROUNDS])));
        for (int round = 0; round < ROUNDS; round++) {
            for (Map.Entry<Callable<Double>, double[]> side : seconds.entrySet()) {
                side.getValue()[round] = side.getKey().call();
            }
        }
        List<String> results = new ArrayList<>();
        for (Row row : rows) {
            double our = median(seconds.get(row.ours));
            double their = median(seconds.get(row.theirs));
            boolean isBytes = row.work.endsWith(PEAK_MEMORY);
            System.out.printf(Locale.ROOT, "%-46s %12.4f %s %6.2f x %s (target %s)%n", row.work,
                isBytes ? our / 1e6 : our * 1e6, isBytes ? "MB" : "us", our / their, row.against, row.target);
            results.add(String.format(Locale.ROOT, "{\"work\": %s, \"against\": %s, \"ours_seconds\": %.4e, "
                + "\"theirs_seconds\": %.4e, \"ratio\": %.3f, \"target\": %s}", quoted(row.work), quoted(row.against),
                our, their, our / their, row.target));
        }
        return results;
    }

    private Callable<Double> jmh(String benchmark) {
        return jmh(benchmark, 0, 1);
    }

    private Callable<Double> jmh(String benchmark, int count, int threads) {
        // The JIT compiler works on a core of its own until a method has run some 15,000 times. Where that takes
        // seconds, a shorter warm-up would leave one thread a core and two threads the same one.
        int warming = benchmark.matches("(CompiledNetwork|LeNet)\\..*") ? 16 : 4;
        return benchmarks.computeIfAbsent(benchmark + " " + count + " " + threads, key -> () -> new Runner(
            new OptionsBuilder().include(Pattern.quote(benchmark) + "$").param("count", String.valueOf(count))
                .threads(threads).mode(Mode.AverageTime).timeUnit(TimeUnit.SECONDS).forks(1).jvmArgs(JVM_OPTIONS)
                .jvmArgsAppend(WARM_HEAP).warmupIterations(warming).warmupTime(TimeValue.milliseconds(250))
                .measurementIterations(5).measurementTime(TimeValue.milliseconds(100))
                .shouldFailOnError(true).verbosity(VerboseMode.SILENT).build())
            .runSingle().getPrimaryResult().getStatistics().getPercentile(50));
    }

    /** Timed by hand, since JMH never runs a benchmark on the main thread. */
    private static double timeEagerOps() {
        EagerOp op = new EagerOp();
        op.create();
        int rounds = 50_000;
        long start = 0;
        for (int round = -rounds; round < rounds; round++) {
            start = round == 0 ? System.nanoTime() : start;
            op.fromJava();
        }
        double seconds = (System.nanoTime() - start) / 1e9 / rounds;
        op.check();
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

    /** Each side gives seconds, or bytes. */
    private static final class Row {
        final String work;
        final String against;
        final double target;
        final Callable<Double> ours;
        final Callable<Double> theirs;

        Row(String work, String against, double target, Callable<Double> ours, Callable<Double> theirs) {
            this.work = work;
            this.against = against;
            this.target = target;
            this.ours = ours;
            this.theirs = theirs;
        }
    }
}
