package com.mindspore.config;

/** MindSpore Lite's codes for model files. A file's bytes tell its format, whichever code is given. */
public class ModelType {
    public static final int MT_MINDIR = 0;
    public static final int MT_AIR = 1;
    public static final int MT_OM = 2;
    public static final int MT_ONNX = 3;
    public static final int MT_MINDIR_LITE = 4;
    public static final int MT_MINDIR_OPT = MT_MINDIR_LITE;

    /** Does nothing; it is public because MindSpore Lite's is. */
    public ModelType() {
    }
}
