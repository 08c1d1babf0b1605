package com.mindspore;

import java.util.Locale;

/** Where a tensor's value lies, and where its ops run. */
public enum Device {
    /** The host's memory and processors. */
    CPU,
    /** The adapter that {@code -Dmstensor.adapter} names, or else the best one. */
    GPU;

    /** Returns {@code "cpu"} or {@code "gpu"}, as the methods that take a device's name spell it. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
