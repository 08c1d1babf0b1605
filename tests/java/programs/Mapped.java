import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Runs a main class, and then prints each file that the process has mapped. Usage: Mapped CLASS [ARGUMENT...] */
public final class Mapped {
    public static void main(String[] arguments) throws Exception {
        Class.forName(arguments[0]).getMethod("main", String[].class)
            .invoke(null, (Object) Arrays.copyOfRange(arguments, 1, arguments.length));
        Files.readAllLines(Path.of("/proc/self/maps")).stream().filter(line -> line.contains("/"))
            .map(line -> line.substring(line.indexOf('/'))).distinct().forEach(System.out::println);
    }
}
