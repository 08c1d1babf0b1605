package com.mindspore.internal;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A Python that has the matching mstensor package and can be embedded. */
final class Installation {
    /** The paths that describe one. */
    static final List<String> PARTS = List.of("executable", "libpython", "jni_library", "jpype_jar");
    /** Runs the probe as a plain file, since importing the package would load NumPy for nothing. */
    private static final String PROBE = "import importlib.util, runpy, sys; "
        + "sys.version_info >= (3, 11) or sys.exit('expected Python 3.11 or later, got ' + sys.version.split()[0]); "
        + "spec = importlib.util.find_spec('mstensor'); "
        + "spec and spec.origin or sys.exit('it has no mstensor package'); "
        + "runpy.run_path(spec.submodule_search_locations[0] + '/java/_installation.py', run_name='__main__')";
    /** Marks the probe's lines among whatever else a Python prints as it starts. */
    private static final String MARK = "mstensor:";

    final String executable;
    final String libpython;
    final String jniLibrary;
    final String jpypeJar;
    /** Whether it must ignore the environment's variables and the user's packages. */
    final boolean isolated;

    Installation(Map<String, String> facts, boolean isolated) {
        this.isolated = isolated;
        executable = facts.get("executable");
        libpython = facts.get("libpython");
        jniLibrary = facts.get("jni_library");
        jpypeJar = facts.get("jpype_jar");
    }

    /**
     * Asks a Python where its parts are.
     *
     * @throws IOException with the reason why this Python will not do
     */
    static Installation probe(String python) throws IOException {
        ProcessBuilder command = new ProcessBuilder(python, "-c", PROBE, Host.version());
        // The embedded Python will not import from the working folder, so neither may this one.
        command.environment().put("PYTHONSAFEPATH", "1");
        command.environment().put("PYTHONUTF8", "1");
        Process process = command.redirectErrorStream(true).start();
        process.getOutputStream().close();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        Map<String, String> facts = new HashMap<>();
        for (String line : output.split("\r?\n")) {
            int equals = line.indexOf('=');
            if (line.startsWith(MARK) && equals > 0) {
                facts.put(line.substring(MARK.length(), equals), line.substring(equals + 1));
            }
        }
        if (facts.isEmpty()) {
            throw new IOException(output.isEmpty() ? "it does not answer as a Python does" : output);
        }
        return new Installation(facts, false);
    }
}
