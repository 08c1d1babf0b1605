package com.mindspore.internal.core;

import java.io.File;
import java.io.IOException;
import java.nio.ByteOrder;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;

/**
 * The Java half of {@code mstensor_jni.c}. An embedded Python is never finalised, so tensors work until the process
 * ends, in shutdown hooks too.
 */
public final class Interpreter {
    private static final boolean WINDOWS = File.separatorChar == '\\';
    private static final CompletableFuture<String> REPORT = new CompletableFuture<>();
    private static volatile boolean bound;

    private Interpreter() {
    }

    /** Starts Python on a thread of the core's, by which it finds the core. Returns null, or why it did not start. */
    static String start(Core core, String libpython, String executable, String jpypeJar, boolean isolated) {
        String order = ByteOrder.nativeOrder() == ByteOrder.LITTLE_ENDIAN ? "LE" : "BE";
        Charset wide = Charset.forName((WINDOWS ? "UTF-16" : "UTF-32") + order);
        try {
            launch(core.thread("mstensor-python", null), terminated(libpython, WINDOWS ? wide : StandardCharsets.UTF_8),
                terminated(executable, wide), ClassLoader.getSystemClassLoader(), jpypeJar, isolated);
        } catch (IOException e) {
            return e.getMessage();
        }
        String failure = REPORT.join();
        bound = failure.isEmpty();
        return bound ? null : failure;
    }

    static void bindHost(String jniLibrary, long libpython) throws IOException {
        System.load(jniLibrary);
        bindLoadedPython(libpython);
        bound = true;
    }

    /** Makes this and later calls from the current operating system thread cheap. */
    static void prepareThread() {
        if (bound) {
            keepThreadState();
        }
    }

    /** Collects garbage even where {@code System.gc()} is disabled, if the JNI library is there. */
    static void collectGarbage() {
        if (bound) {
            forceCollection();
        }
    }

    /** Called from C. The thread stays, so that Python never takes a later thread for its main one. */
    private static void reportAndPark(byte[] failure) {
        REPORT.complete(new String(failure, StandardCharsets.UTF_8));
        while (true) {
            LockSupport.park(REPORT);
            Thread.interrupted();
        }
    }

    private static byte[] terminated(String text, Charset charset) {
        return (text + '\0').getBytes(charset);
    }

    private static native void launch(Thread thread, byte[] libpython, byte[] executable, ClassLoader systemLoader,
        String jpypeJar, boolean isolated) throws IOException;

    private static native void keepThreadState();

    private static native void forceCollection();

    private static native void bindLoadedPython(long libpython) throws IOException;
}
