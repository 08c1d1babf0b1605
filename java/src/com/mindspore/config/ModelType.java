package com.mindspore.config;

/** MindSpore Lite's codes for model files. A file's bytes tell its format, whichever code is given. */
public class ModelType {
    /** MindSpore's exchange format. */
    public static final int MT_MINDIR = 0;
    /** Ascend's graph format. */
    public static final int MT_AIR = 1;
    /** Ascend's offline format. */
    public static final int MT_OM = 2;
    /** ONNX. */
    public static final int MT_ONNX = 3;
    /** MindSpore Lite's {@code .ms} format. */
    public static final int MT_MINDIR_LITE = 4;
    /** An older name of {@link #MT_MINDIR_LITE}. */
    public static final int MT_MINDIR_OPT = MT_MINDIR_LITE;

    /** Does nothing; it is public because MindSpore Lite's is. */
    public ModelType() {
    }
}
