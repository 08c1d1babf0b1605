package com.mindspore.config;

import com.mindspore.internal.Host;

/** The version of this library. */
public final class Version {
    private Version() {
    }

    /** Returns {@code "mstensor"}, a space and the version number. */
    public static String version() {
        return "mstensor " + Host.version();
    }
}
