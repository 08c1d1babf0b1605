package com.mindspore.config;

import com.mindspore.internal.Host;

/** The version of this library. */
public class Version {
    /** Does nothing; it is public because MindSpore Lite's is. */
    public Version() {
    }

    /** The same as {@link NativeLibrary#load}. */
    public static void init() {
        NativeLibrary.load();
    }

    /** {@return {@code "mstensor"}, a space and the version number} */
    public static String version() {
        return "mstensor " + Host.version();
    }
}
