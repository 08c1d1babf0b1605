package com.mindspore.config;

/** Where MindSpore Lite starts. */
public final class MindsporeLite {
    /** What each {@code get...Ptr} method returns for an object that is not live. */
    public static final long POINTER_DEFAULT_VALUE = 0L;

    /** Does nothing; it is public because MindSpore Lite's is. */
    public MindsporeLite() {
    }

    /** The same as {@link NativeLibrary#load}. */
    public static void init() {
        NativeLibrary.load();
    }
}
