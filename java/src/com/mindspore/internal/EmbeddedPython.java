package com.mindspore.internal;

import com.mindspore.MSTensorException;
import com.mindspore.internal.core.Collector;
import com.mindspore.internal.core.Core;
import com.mindspore.internal.core.EngineMXBean;
import com.mindspore.internal.core.FlightEvents;
import com.mindspore.internal.core.Interpreter;
import com.mindspore.internal.core.Metrics;
import com.mindspore.internal.core.Watch;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;

/** Starts Python when Java is the host, under a copy of the core that belongs to no application's class loader. */
final class EmbeddedPython {
    /** The classes of the core that any JVM can load. Naming them also keeps them in a jar that is minimised. */
    private static final List<Class<?>> CORE =
        List.of(Core.class, Watch.class, Collector.class, Interpreter.class, EngineMXBean.class, Metrics.class);

    private EmbeddedPython() {
    }

    /** Finds Python and makes the process's one attempt at starting it. The caller holds the lock on starting. */
    static Engine start() {
        Installation python = PythonFinder.find();
        loadLibrary(python.jniLibrary);
        if (isPythonLoaded()) {
            throw new MSTensorException("this process already has a Python, which has not connected to these classes. "
                + "If Python is the host, call mstensor.java.start() before Java uses a tensor.");
        }
        Modules.shareNativeAccess(python.jpypeJar);
        Engine engine = new Engine(defineCore());
        engine.embed(python);
        return engine;
    }

    private static void loadLibrary(String path) {
        try {
            System.load(path);
        } catch (UnsatisfiedLinkError e) {
            throw new MSTensorException("could not load mstensor's JNI library: " + e.getMessage()
                + ". Its file system must allow execution, and a path that is not ASCII needs a UTF-8 locale.", e);
        }
    }

    private static ThreadGroup defineCore() {
        try {
            for (Class<?> type : CORE) {
                define(type);
            }
            if (Core.hasModule("jdk.jfr")) {
                define(FlightEvents.class);
            }
            registerNatives(Class.forName(Interpreter.class.getName(), false, null));
            return (ThreadGroup) Class.forName(Core.class.getName(), true, null).getConstructor(String.class)
                .newInstance(Host.version());
        } catch (IOException | ReflectiveOperationException | LinkageError e) {
            throw new MSTensorException("could not share mstensor's core between class loaders: " + e, e);
        }
    }

    private static void define(Class<?> type) throws IOException {
        try (InputStream file = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
            defineInBootLoader(file.readAllBytes());
        }
    }

    private static native boolean isPythonLoaded();

    private static native void defineInBootLoader(byte[] classFile);

    private static native void registerNatives(Class<?> interpreter);
}
