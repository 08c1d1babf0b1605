import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.net.Proxy;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import org.apache.catalina.Context;
import org.apache.catalina.core.StandardHost;
import org.apache.catalina.startup.Tomcat;

/** Deploys one application as two, reloads and replaces them, and counts what is left. Usage: Redeploys BASE APP */
public final class Redeploys {
    private static final List<WeakReference<ClassLoader>> DROPPED = new ArrayList<>();
    private static final Tomcat TOMCAT = new Tomcat();

    public static void main(String[] arguments) throws Exception {
        TOMCAT.setBaseDir(arguments[0]);
        TOMCAT.setPort(0);
        TOMCAT.getConnector().setProperty("address", "127.0.0.1");
        TOMCAT.setAddDefaultWebXmlToWebapp(false);
        TOMCAT.start();
        Context first = TOMCAT.addWebapp("/first", arguments[1]);
        for (int round = 0; round < 3; round++) {
            Context second = TOMCAT.addWebapp("/second", arguments[1]);
            System.out.println(get("/first/") + " and " + get("/second/"));
            DROPPED.add(new WeakReference<>(first.getLoader().getClassLoader()));
            DROPPED.add(new WeakReference<>(second.getLoader().getClassLoader()));
            first.reload();
            TOMCAT.getHost().removeChild(second);
        }
        for (int tries = 0; tries < 100 && !DROPPED.isEmpty(); tries++) {
            System.gc();
            Thread.sleep(100);
            DROPPED.removeIf(loader -> loader.get() == null);
        }
        System.out.println(DROPPED.size() + " loaders are left");
        System.out.println(((StandardHost) TOMCAT.getHost()).findReloadedContextMemoryLeaks().length + " leaks");
        System.out.println(get("/first/?count"));
        TOMCAT.stop();
        TOMCAT.destroy();
    }

    private static String get(String path) throws Exception {
        URI address = URI.create("http://127.0.0.1:" + TOMCAT.getConnector().getLocalPort() + path);
        try (InputStream answer = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return new String(answer.readAllBytes());
        }
    }
}
