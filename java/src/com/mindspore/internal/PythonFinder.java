package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Chooses the Python to embed. */
final class PythonFinder {
    private static final List<String> EXECUTABLES = List.of("bin/python", "bin/python3", "Scripts/python.exe",
        "python.exe");

    private PythonFinder() {
    }

    /** One that the user names is the only one tried. Then comes a runtime jar's, and then the machine's. */
    static Installation find() {
        String property = System.getProperty("mstensor.python", "");
        if (!property.isEmpty()) {
            return firstThatWorks(Map.of(property, "-Dmstensor.python"));
        }
        String variable = System.getenv().getOrDefault("MSTENSOR_PYTHON", "");
        if (!variable.isEmpty()) {
            return firstThatWorks(Map.of(variable, "MSTENSOR_PYTHON"));
        }
        Bundle bundle = Bundle.find();
        if (bundle == null) {
            return firstThatWorks(candidates());
        }
        try {
            return bundle.install();
        } catch (IOException e) {
            throw new MSTensorException("could not use the Python in " + bundle.artifact + ": " + e.getMessage(), e);
        }
    }

    private static Installation firstThatWorks(Map<String, String> candidates) {
        StringBuilder tried = new StringBuilder();
        for (Map.Entry<String, String> candidate : candidates.entrySet()) {
            try {
                return Installation.probe(candidate.getKey());
            } catch (IOException e) {
                tried.append("\n  ").append(candidate.getKey()).append(" (from ").append(candidate.getValue())
                    .append("): ").append(e.getMessage().replace("\n", "\n    "));
            }
        }
        throw new MSTensorException("found no Python that can run mstensor " + Host.version() + ". Tried:" + tried
            + "\nName none, and depend on com.mindspore:mstensor-runtime with the classifier " + Bundle.PLATFORM
            + ", which brings its own. Or install the mstensor package of that version into Python 3.11 or later, "
            + "and name that Python with -Dmstensor.python or MSTENSOR_PYTHON. `mstensor doctor` checks it.");
    }

    /** Maps each of the machine's executables to where it came from. */
    private static Map<String, String> candidates() {
        Map<String, String> candidates = new LinkedHashMap<>();
        for (Path environment : environmentsAroundJar()) {
            addEnvironment(candidates, environment, "the jar's environment");
        }
        String active = System.getenv().getOrDefault("VIRTUAL_ENV", "");
        if (!active.isEmpty()) {
            addEnvironment(candidates, Path.of(active), "VIRTUAL_ENV");
        }
        candidates.put("python3", "PATH");
        candidates.put("python", "PATH");
        return candidates;
    }

    private static void addEnvironment(Map<String, String> candidates, Path environment, String source) {
        for (String name : EXECUTABLES) {
            Path executable = environment.resolve(name).normalize();
            if (Files.isExecutable(executable)) {
                candidates.putIfAbsent(executable.toString(), source);
                return;
            }
        }
    }

    private static List<Path> environmentsAroundJar() {
        CodeSource source = PythonFinder.class.getProtectionDomain().getCodeSource();
        if (source == null || source.getLocation() == null || !"file".equals(source.getLocation().getProtocol())) {
            return List.of();
        }
        Path jar;
        try {
            jar = new File(source.getLocation().toURI()).toPath();
        } catch (URISyntaxException | IllegalArgumentException e) {
            return List.of();
        }
        if (!jar.endsWith("mstensor/java/mstensor.jar")) {
            return List.of();
        }
        // The package lies in ENV/lib/python3.N/site-packages, in ENV/Lib/site-packages, or in a checkout.
        Path site = jar.getParent().getParent().getParent();
        if (site.endsWith("site-packages")) {
            return List.of(site.resolve(site.endsWith("Lib/site-packages") ? "../.." : "../../.."));
        }
        return List.of(site.resolve(".venv"));
    }
}
