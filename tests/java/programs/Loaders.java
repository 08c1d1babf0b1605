import java.io.File;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Runs {@link Tenant} in loaders that cannot see the class path: four at once, then four in turn, and then, when all
 * of those have been collected, one more for each further class path. Usage: Loaders CLASSES JARS...
 */
public final class Loaders {
    private static final List<WeakReference<ClassLoader>> DROPPED = new CopyOnWriteArrayList<>();

    public static void main(String[] arguments) throws Exception {
        // On JDK 17, the thread that waits for child processes keeps the loader that first needed it for a minute.
        new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-version").start().waitFor();
        List<Thread> racers = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            racers.add(new Thread(() -> deploy(arguments[0], arguments[1])));
        }
        racers.forEach(Thread::start);
        for (Thread racer : racers) {
            racer.join();
        }
        for (int i = 0; i < 4; i++) {
            deploy(arguments[0], arguments[1]);
        }
        for (int tries = 0; tries < 100 && !DROPPED.isEmpty(); tries++) {
            System.gc();
            Thread.sleep(100);
            DROPPED.removeIf(loader -> loader.get() == null);
        }
        System.out.println(DROPPED.size() + " loaders are left");
        for (int i = 2; i < arguments.length; i++) {
            try (URLClassLoader loader = loader(arguments[0], arguments[i])) {
                System.out.println(loader.loadClass("Tenant").getMethod("awaitNoTensors").invoke(null));
            } catch (InvocationTargetException e) {
                System.out.println(e.getCause());
            }
        }
    }

    private static void deploy(String classes, String jars) {
        try (URLClassLoader loader = loader(classes, jars)) {
            DROPPED.add(new WeakReference<>(loader));
            Thread.currentThread().setContextClassLoader(loader);
            System.out.println(((Callable<?>) loader.loadClass("Tenant").getConstructor().newInstance()).call());
        } catch (Exception e) {
            throw new IllegalStateException(e);
        } finally {
            Thread.currentThread().setContextClassLoader(null);
        }
    }

    private static URLClassLoader loader(String classes, String jars) throws Exception {
        List<URL> path = new ArrayList<>();
        for (String entry : (jars + File.pathSeparator + classes).split(File.pathSeparator)) {
            path.add(Path.of(entry).toUri().toURL());
        }
        return new URLClassLoader(path.toArray(new URL[0]), ClassLoader.getPlatformClassLoader());
    }
}
