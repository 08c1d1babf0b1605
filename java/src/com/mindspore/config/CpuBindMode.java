package com.mindspore.config;

/** MindSpore Lite's hints on which cores to use. ONNX Runtime places its threads itself. */
public class CpuBindMode {
    /** Any core. */
    public static final int NO_BIND = 0;
    /** The fastest cores first. */
    public static final int HIGHER_CPU = 1;
    /** The middle cores first. */
    public static final int MID_CPU = 2;

    /** Does nothing; it is public because MindSpore Lite's is. */
    public CpuBindMode() {
    }
}
