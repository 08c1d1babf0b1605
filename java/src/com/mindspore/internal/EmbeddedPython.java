package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.io.File;
import java.io.IOException;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * Python's main thread when Java is the host; its body is in {@code mstensor_jni.c}. Python is never finalised,
 * so tensors work until the process ends, in shutdown hooks too.
 */
final class EmbeddedPython extends Thread {
    private static final boolean WINDOWS = File.separatorChar == '\\';
    private static final String ONE_LOADER =
        "Only one class loader in a JVM can hold mstensor: put its jar in a loader that all users share.";
    private static volatile boolean bound;
    private static String failure;

    private final CompletableFuture<String> report = new CompletableFuture<>();

    private EmbeddedPython() {
        super(Daemons.GROUP, null, "mstensor-python", 0, false);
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
                bound = true;
                return;
            }
            // A process gets one attempt at starting Python.
            failure = "could not start " + python.executable + " inside the JVM: " + cause.strip()
                + "\nRun `mstensor doctor`, or start the program with `mstensor java` in place of `java`.";
        }
        throw new MSTensorException(failure);
    }

    /** When Python is the host, the JNI library only makes calls from Java's threads cheaper. */
    static void bindHost(String jniLibrary) throws IOException {
        System.load(jniLibrary);
        bindLoadedPython();
        bound = true;
    }

    /** Makes this and later calls from the current operating system thread cheap. */
    static void prepareThread() {
        if (bound) {
            keepThreadState();
        }
    }

    private static void loadLibrary(Installation python) {
        try {
            System.load(python.jniLibrary);
        } catch (UnsatisfiedLinkError e) {
            boolean taken = String.valueOf(e.getMessage()).contains("another classloader");
            throw new MSTensorException("could not load mstensor's JNI library: " + e.getMessage() + ". "
                + (taken ? ONE_LOADER : "If its path is not ASCII, start Java in a UTF-8 locale."), e);
        }
        if (isPythonLoaded()) {
            throw new MSTensorException("this process already has a Python, which has not connected to these classes. "
                + "If Python is the host, call mstensor.java.start() before Java uses a tensor. " + ONE_LOADER);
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
        return report.join();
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

    private static native void bindLoadedPython() throws IOException;
}
