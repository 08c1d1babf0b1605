package com.mindspore;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** How {@link Model#load} opens a model. Each method changes these options and returns them. */
public final class ModelOptions {
    private final Map<String, Object> values = new HashMap<>();
    private final Map<String, Map<String, String>> providerOptions = new HashMap<>();
    private final List<Map<String, int[]>> warmUps = new ArrayList<>();
    private List<String> providers;

    /** Starts with ONNX Runtime on all the CPU's cores, and tensors on the default device. */
    public ModelOptions() {
    }

    /**
     * Limits the CPU's threads.
     *
     * @param threads how many, where 0 allows all
     * @return these options
     */
    public ModelOptions threads(int threads) {
        return with("threads", threads);
    }

    /**
     * Sets where the model computes and its tensors lie.
     *
     * @param device {@code "cpu"} or {@code "gpu"}
     * @return these options
     */
    public ModelOptions device(String device) {
        return with("device", Arguments.required(device, "a device"));
    }

    /**
     * Sets where the model computes and its tensors lie.
     *
     * @param device the CPU or the GPU
     * @return these options
     */
    public ModelOptions device(Device device) {
        return device(Arguments.required(device, "a device").toString());
    }

    /**
     * Chooses what runs the model, in place of the device's default. The first that can run it does.
     *
     * @param providers {@code "mstensor"} for mstensor's own engine, or ONNX Runtime's execution providers
     * @return these options
     */
    public ModelOptions providers(String... providers) {
        this.providers = names(providers, "providers");
        return this;
    }

    /**
     * Gives options to one of ONNX Runtime's providers, which {@link #providers} must name.
     *
     * @param provider its name, such as {@code "CUDAExecutionProvider"}
     * @param options its options as ONNX Runtime names them, such as {@code device_id}
     * @return these options
     */
    public ModelOptions providerOptions(String provider, Map<String, String> options) {
        providerOptions.put(Arguments.required(provider, "a provider"),
            new HashMap<>(Arguments.required(options, "options")));
        return this;
    }

    /**
     * Chooses the outputs, in place of the file's. The model computes only what those need.
     *
     * @param outputs the names of outputs or of values inside the model
     * @return these options
     */
    public ModelOptions outputs(String... outputs) {
        return with("outputs", names(outputs, "outputs"));
    }

    /**
     * Limits the time of each run. One that takes longer throws {@link CancelledException}.
     *
     * @param timeout more than zero
     * @return these options
     */
    public ModelOptions timeout(Duration timeout) {
        return with("timeout", Arguments.required(timeout, "a duration").getSeconds() + timeout.getNano() / 1e9);
    }

    /**
     * Adds one run to the loading, so that the first request of these shapes finds its kernels ready.
     *
     * @param shapes by the inputs' names; an input that is left out has its declared shape, with 1 where dynamic
     * @return these options
     */
    public ModelOptions warmUp(Map<String, int[]> shapes) {
        Map<String, int[]> copy = new HashMap<>();
        Arguments.required(shapes, "shapes").forEach((name, shape) ->
            copy.put(name, Arguments.required(shape, "a shape").clone()));
        warmUps.add(copy);
        return this;
    }

    /** Returns the keyword arguments of Python's {@code Model}. */
    Map<String, Object> values() {
        List<String> named = providers == null ? List.of() : providers;
        if (!named.containsAll(providerOptions.keySet())) {
            throw new TensorArgumentException("expected options for the providers " + named + ", got some for "
                + providerOptions.keySet() + ": name each with providers()");
        }
        Map<String, Object> all = new HashMap<>(values);
        all.put("warm_up", warmUps);
        if (providers != null) {
            all.put("providers", providers.stream()
                .map(name -> List.of(name, providerOptions.getOrDefault(name, Map.of()))).collect(Collectors.toList()));
        }
        return all;
    }

    private static List<String> names(String[] names, String expected) {
        List<String> listed = new ArrayList<>();
        for (String name : Arguments.required(names, expected)) {
            listed.add(Arguments.required(name, "a name"));
        }
        return listed;
    }

    private ModelOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
