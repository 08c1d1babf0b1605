package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.io.File;
import java.io.IOException;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * Python's main thread when Java is the host; its body is in {@code mstensor_jni.c}. Python is never finalised,
 * so tensors work until the process ends, in shutdown hooks too.
 */
final class EmbeddedPython extends Thread {
    private static final boolean WINDOWS = File.separatorChar == '\\';
    private static volatile boolean running;
    private static String failure;

    private final CompletableFuture<String> report = new CompletableFuture<>();

    private EmbeddedPython() {
        super(new ThreadGroup("mstensor"), null, "mstensor-python", 0, false);
        setDaemon(true);
        // Python looks for our classes here, so they may live in any class loader.
        setContextClassLoader(EmbeddedPython.class.getClassLoader());
    }

    /** Finds Python and starts it, which attaches the engine. The caller holds the lock on starting. */
    static void embed() {
        if (failure == null) {
            Installation python = PythonFinder.find();
            loadLibrary(python);
            String cause = new EmbeddedPython().boot(python);
            if (cause.isEmpty()) {
                running = true;
                return;
            }
            // A process gets one attempt at starting Python.
            failure = "could not start " + python.executable + " inside the JVM: " + cause.strip()
                + "\nRun `mstensor doctor`, or start the program with `mstensor java` in place of `java`.";
        }
        throw new MSTensorException(failure);
    }

    /** Makes this and later calls from the current operating system thread cheap. */
    static void prepareThread() {
        if (running) {
            keepThreadState();
        }
    }

    private static void loadLibrary(Installation python) {
        try {
            System.load(python.jniLibrary);
        } catch (UnsatisfiedLinkError e) {
            throw new MSTensorException("could not load mstensor's JNI library: " + e.getMessage()
                + ". Only one class loader in a JVM can hold mstensor: put its jar in a loader that all users share.",
                e);
        }
        if (isPythonLoaded()) {
            throw new MSTensorException("this process already has a Python, which has not connected to Java. "
                + "Call mstensor.java.start() in it before Java uses a tensor.");
        }
    }

    /** Returns why Python did not start, or an empty string. */
    private String boot(Installation python) {
        String order = ByteOrder.nativeOrder() == ByteOrder.LITTLE_ENDIAN ? "LE" : "BE";
        Charset wide = Charset.forName((WINDOWS ? "UTF-16" : "UTF-32") + order);
        try {
            launch(terminated(python.libpython, WINDOWS ? wide : StandardCharsets.UTF_8),
                terminated(python.executable, wide), terminated(python.jpypeJar, StandardCharsets.UTF_8));
        } catch (IOException e) {
            return e.getMessage();
        }
        String cause = report.join();
        removeJPypeHook();
        return cause;
    }

    /** JPype's hook interrupts the application's threads and then refuses calls. It inherited this thread's group. */
    private void removeJPypeHook() {
        List<Thread> hooks;
        try {
            synchronized (Class.forName("java.lang.ApplicationShutdownHooks")) {
                Map<Thread, Thread> registered = shutdownHooks();
                hooks = registered == null ? List.of() : new ArrayList<>(registered.keySet());
            }
        } catch (ClassNotFoundException e) {
            throw new MSTensorException("expected an OpenJDK-based JVM, got one with no " + e.getMessage(), e);
        }
        for (Thread hook : hooks) {
            if (hook.getThreadGroup() == getThreadGroup()) {
                Runtime.getRuntime().removeShutdownHook(hook);
            }
        }
    }

    /** Called from C. The thread stays, so that Python never takes a later thread for its main one. */
    private void reportAndPark(byte[] traceback) {
        report.complete(new String(traceback, StandardCharsets.UTF_8));
        while (true) {
            LockSupport.park(this);
            Thread.interrupted();
        }
    }

    private static byte[] terminated(String text, Charset charset) {
        return (text + '\0').getBytes(charset);
    }

    private native void launch(byte[] libpython, byte[] executable, byte[] jpypeJar) throws IOException;

    private static native boolean isPythonLoaded();

    private static native void keepThreadState();

    private static native Map<Thread, Thread> shutdownHooks();
}
