import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;

/** Runs {@link Asker} in a first loader, a second, and the first again. Usage: TakingTurns CLASSES JAR FUNCTION */
public final class TakingTurns {
    public static void main(String[] arguments) throws Exception {
        URL[] path = {Path.of(arguments[0]).toUri().toURL(), Path.of(arguments[1]).toUri().toURL()};
        ClassLoader first = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
        ClassLoader second = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
        for (ClassLoader loader : new ClassLoader[] {first, second, first}) {
            Thread.currentThread().setContextClassLoader(loader);
            Object function = new String[] {arguments[2]};
            loader.loadClass("Asker").getMethod("main", String[].class).invoke(null, function);
        }
    }
}
