package com.mindspore.internal;

import java.io.File;
import java.lang.module.Configuration;
import java.lang.module.FindException;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReference;
import java.lang.module.ResolutionException;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;

/** What changes when the jar is on the module path. */
final class Modules {
    private static final Module OWN = Modules.class.getModule();
    private static final int FIRST_JDK_WITH_NATIVE_ACCESS = 22;

    private Modules() {
    }

    /**
     * Passes this module's leave to use native code on to JPype's jar, and to nothing else. That jar joins the class
     * path, so its packages are first made a module of the system loader's.
     */
    static void shareNativeAccess(String jpypeJar) {
        try {
            if (!OWN.isNamed() || Runtime.version().feature() < FIRST_JDK_WITH_NATIVE_ACCESS
                || !(Boolean) Module.class.getMethod("isNativeAccessEnabled").invoke(OWN)) {
                return;
            }
            ModuleFinder jar = ModuleFinder.of(Path.of(jpypeJar));
            String name = jar.findAll().iterator().next().descriptor().name();
            Configuration graph = ModuleLayer.boot().configuration().resolve(jar, ModuleFinder.of(), Set.of(name));
            ModuleLayer.Controller layer = ModuleLayer.defineModules(graph, List.of(ModuleLayer.boot()),
                any -> ClassLoader.getSystemClassLoader());
            ModuleLayer.Controller.class.getMethod("enableNativeAccess", Module.class)
                .invoke(layer, layer.layer().findModule(name).orElseThrow());
        } catch (ReflectiveOperationException | FindException | ResolutionException | LayerInstantiationException e) {
            System.getLogger("com.mindspore").log(System.Logger.Level.DEBUG, "JPype stays on the class path", e);
        }
    }

    /** Returns a loader that also finds the resources of runtime jars on the module path, which no module requires. */
    static ClassLoader withRuntimes(ClassLoader loader) {
        String path = System.getProperty("jdk.module.path");
        if (path == null) {
            return loader;
        }
        Path[] entries = Arrays.stream(path.split(File.pathSeparator)).map(Path::of).toArray(Path[]::new);
        List<URL> jars = new ArrayList<>();
        try {
            for (ModuleReference each : ModuleFinder.of(entries).findAll()) {
                if (each.descriptor().name().startsWith("com.mindspore.runtime.")) {
                    jars.add(each.location().orElseThrow().toURL());
                }
            }
        } catch (MalformedURLException | FindException e) {
            return loader; // The JVM started with this path, so it did not need the entry that cannot be read.
        }
        return new URLClassLoader(jars.toArray(new URL[0]), loader);
    }
}
