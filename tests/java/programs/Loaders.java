import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;

/** Runs Hello twice, each time in a loader of its own that cannot see the class path. Usage: Loaders JAR CLASSES */
public final class Loaders {
    public static void main(String[] arguments) throws Exception {
        URL[] path = {Path.of(arguments[0]).toUri().toURL(), Path.of(arguments[1]).toUri().toURL()};
        for (int i = 0; i < 2; i++) {
            ClassLoader loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
            try {
                loader.loadClass("Hello").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
            } catch (InvocationTargetException e) {
                System.out.println(e.getCause());
            }
        }
    }
}
