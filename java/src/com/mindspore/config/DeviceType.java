package com.mindspore.config;

/** MindSpore Lite's codes for what runs a model. Each asks ONNX Runtime for one of its execution providers. */
public class DeviceType {
    /** The CPU, which also runs whatever another device cannot. */
    public static final int DT_CPU = 0;
    /** CUDA if ONNX Runtime has it, and otherwise any GPU through WebGPU. */
    public static final int DT_GPU = 1;
    /** NNAPI, if ONNX Runtime was built with it. */
    public static final int DT_NPU = 2;
    /** Not supported, but for an ONNX file where ONNX Runtime was built with CANN. */
    public static final int DT_ASCEND = 3;

    /** Does nothing; it is public because MindSpore Lite's is. */
    public DeviceType() {
    }
}
