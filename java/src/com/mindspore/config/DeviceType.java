package com.mindspore.config;

/** MindSpore Lite's codes for what runs a model. Each asks ONNX Runtime for one of its execution providers. */
public final class DeviceType {
    /** The CPU, which also runs whatever another device cannot. */
    public static final int DT_CPU = 0;
    /** CUDA, if ONNX Runtime was built with it. */
    public static final int DT_GPU = 1;
    /** NNAPI, if ONNX Runtime was built with it. */
    public static final int DT_NPU = 2;
    /** CANN, if ONNX Runtime was built with it. */
    public static final int DT_ASCEND = 3;

    private DeviceType() {
    }
}
