package com.mindspore.internal;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;

/** The Python that a runtime jar brings: zip files of its parts, and their index. {@code tools/runtime} writes it. */
final class Bundle implements Unpacker.Source {
    /** The jars' classifier for this machine. */
    static final String PLATFORM = platform();
    /** On the module path, a class would look only in its own jar. */
    private static final ClassLoader LOADER = Modules.withRuntimes(
        Objects.requireNonNullElse(Bundle.class.getClassLoader(), ClassLoader.getSystemClassLoader()));
    private static final List<String> ARTIFACTS = List.of("mstensor-runtime-full", "mstensor-runtime");

    final String artifact;
    private final Properties facts = new Properties();

    private Bundle(String artifact) {
        this.artifact = artifact;
    }

    /** Returns the fullest runtime for this platform on the class path, or null. */
    static Bundle find() {
        for (String artifact : ARTIFACTS) {
            Bundle bundle = new Bundle(artifact);
            if (LOADER.getResource(bundle.resource("runtime.properties")) != null) {
                return bundle;
            }
        }
        return null;
    }

    /**
     * Unpacks this Python, unless the cache has all of it.
     *
     * @throws IOException with the reason why that cannot be done
     */
    Installation install() throws IOException {
        try (InputStream text = open("runtime.properties")) {
            facts.load(text);
        }
        if (!Host.version().equals(facts.getProperty("version"))) {
            throw new IOException("expected version " + Host.version() + ", which is the API jar's, got "
                + facts.getProperty("version"));
        }
        Path home = Cache.choose(facts.getProperty("folder"), this);
        Map<String, String> paths = new HashMap<>();
        for (String part : Installation.PARTS) {
            paths.put(part, home.resolve(facts.getProperty(part)).toString());
        }
        return new Installation(paths, true);
    }

    @Override
    public Map<String, Long> sizes() throws IOException {
        Map<String, Long> sizes = new HashMap<>();
        try (InputStream text = open("files.txt")) {
            for (String line : new String(text.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
                int space = line.indexOf(' ');
                sizes.put(line.substring(space + 1), Long.valueOf(line.substring(0, space)));
            }
        }
        return sizes;
    }

    @Override
    public List<String> archives() {
        return List.of(facts.getProperty("parts").split(" "));
    }

    @Override
    public InputStream open(String name) throws IOException {
        InputStream content = LOADER.getResourceAsStream(resource(name));
        if (content == null) {
            throw new IOException("expected " + resource(name) + " on the class path, got a jar without it");
        }
        return content;
    }

    private String resource(String name) {
        return "META-INF/mstensor/" + PLATFORM + "/" + artifact + "/" + name;
    }

    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        String processor = System.getProperty("os.arch");
        return (system.equals("mac") ? "macos" : system) + "-" + (processor.equals("amd64") ? "x86_64" : processor);
    }
}
