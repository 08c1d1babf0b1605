package com.mindspore.config;

import com.mindspore.internal.Host;

/** Where MindSpore Lite loads its native libraries. */
public class NativeLibrary {
    /** Does nothing; it is public because MindSpore Lite's is. */
    public NativeLibrary() {
    }

    /** Starts the engine now, rather than at its first use. */
    public static void load() {
        Host.start();
    }
}
