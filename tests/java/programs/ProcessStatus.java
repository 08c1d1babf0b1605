import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Linux's figures for this process. */
final class ProcessStatus {
    private ProcessStatus() {
    }

    /** Sizes are in kilobytes. */
    static long of(String field) throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith(field + ":"))
            .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).findAny().orElseThrow();
    }
}
