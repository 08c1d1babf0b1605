package com.mindspore.internal;

import com.mindspore.MSTensorException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Joins the process's one engine, and starts Python for it unless Python or another class loader came first. */
public final class Host {
    /** A literal is one object in every loader and version. */
    private static final Object STARTING = "com.mindspore: starting Python";
    private static final Runnable AT_PYTHONS_EXIT = Bridge::close;
    private static volatile Engine engine;
    private static volatile boolean ready;

    private Host() {
    }

    /** Returns the version of this jar, which the Python package must share. */
    public static String version() {
        try (InputStream text = Host.class.getResourceAsStream("version.txt")) {
            return new String(text.readAllBytes(), StandardCharsets.US_ASCII);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Returns null until this loader has started. */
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
        synchronized (STARTING) {
            if (!ready) {
                Engine running = Engine.find();
                Engine shared = running == null ? EmbeddedPython.start() : running;
                shared.join(version(), AT_PYTHONS_EXIT);
                engine = shared;
                Object[] device = {System.getProperty("mstensor.device")};
                Bridge.invoke(Calls.HOST_CHOOSE_DEVICE, null, device, false);
                ready = true;
            }
        }
    }
}
