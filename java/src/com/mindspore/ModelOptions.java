package com.mindspore;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** How {@link Model#load} opens a model. Each method changes these options and returns them. */
public final class ModelOptions {
    final Map<String, Object> values = new HashMap<>();

    /** Starts with the CPU, as many threads as ONNX Runtime sees fit, and tensors on the default device. */
    public ModelOptions() {
    }

    /** Sets the number of threads, where 0 leaves the choice to ONNX Runtime. */
    public ModelOptions threads(int threads) {
        return with("threads", threads);
    }

    /** Sets where the model computes and its tensors lie: {@code "cpu"} or {@code "gpu"}. */
    public ModelOptions device(String device) {
        return with("device", Arguments.required(device, "a device"));
    }

    /** Names ONNX Runtime's execution providers, the preferred one first, in place of those of the device. */
    public ModelOptions providers(String... providers) {
        return with("providers", Arrays.asList(Arguments.required(providers, "providers").clone()));
    }

    private ModelOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
