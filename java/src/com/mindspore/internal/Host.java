package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/** Holds the process's one engine, and starts Python for it unless Python started this JVM. */
public final class Host {
    private static final Lock STARTING = new ReentrantLock();
    private static volatile Engine engine;
    private static volatile boolean ready;

    private Host() {
    }

    /** Called by Python, whichever side started the process. */
    public static void attach(Engine python) {
        engine = python;
    }

    /** Called by a Python that started the process, if it has the JNI library. */
    public static void keepThreadStates(String jniLibrary) throws IOException {
        EmbeddedPython.bindHost(jniLibrary);
    }

    /** Returns what a Python host must run as it exits, since a Java thread still in a call would then crash. */
    public static Thread closer() {
        return Daemons.create("mstensor-closer", Bridge::close);
    }

    /** Returns the version of this jar, which the Python package must share. */
    public static String version() {
        try (InputStream text = Host.class.getResourceAsStream("version.txt")) {
            return new String(text.readAllBytes(), StandardCharsets.US_ASCII);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static Engine engine() {
        return engine;
    }

    /**
     * Makes the engine usable, on first use.
     *
     * @throws MSTensorException if Python or the device cannot be started
     */
    public static void start() {
        if (ready) {
            return;
        }
        STARTING.lock();
        try {
            if (!ready) {
                if (engine == null) {
                    EmbeddedPython.embed();
                }
                Bridge.invoke("host.choose_device", null, new Object[] {System.getProperty("mstensor.device")});
                ready = true;
            }
        } finally {
            STARTING.unlock();
        }
    }
}
