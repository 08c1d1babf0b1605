package com.mindspore;

import java.util.Collections;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;
import java.util.regex.Pattern;

/**
 * The process's counters at one moment, for both languages together, from {@link Tensors#stats}. The MXBean
 * {@code com.mindspore:type=Engine} has the same ones.
 */
public final class Stats {
    private final Map<String, Long> counters;

    Stats(Map<String, Long> counters) {
        this.counters = counters;
    }

    /**
     * Counts the tensors that are neither freed nor collected.
     *
     * @return their number, without views
     */
    public long liveTensors() {
        return counters.get("live_tensors");
    }

    /**
     * Measures the live tensors.
     *
     * @return the size of their values
     */
    public long liveBytes() {
        return counters.get("live_bytes");
    }

    /**
     * Measures the live tensors on one kind of device.
     *
     * @param device where they lie
     * @return the size of their values
     */
    public long liveBytes(Device device) {
        return counters.get(Arguments.name(device) + "_bytes");
    }

    /**
     * Counts the models and runners that are open.
     *
     * @return their number
     */
    public long liveModels() {
        return counters.get("live_models");
    }

    /**
     * Counts the calls of compiled functions, and of models on our engine, that found a plan for their shapes.
     *
     * @return their number so far
     */
    public long planCacheHits() {
        return counters.get("plan_cache_hits");
    }

    /**
     * Counts the calls that had to trace a plan.
     *
     * @return their number so far
     */
    public long planCacheMisses() {
        return counters.get("plan_cache_misses");
    }

    /**
     * Counts the native kernels that were read from the disk cache.
     *
     * @return their number so far
     */
    public long diskCacheHits() {
        return counters.get("disk_cache_hits");
    }

    /**
     * Counts the native kernels that the disk cache lacked, and that were compiled.
     *
     * @return their number so far
     */
    public long diskCacheMisses() {
        return counters.get("disk_cache_misses");
    }

    /**
     * Counts the kernels that were launched on any adapter.
     *
     * @return their number so far
     */
    public long gpuDispatches() {
        return counters.get("gpu_dispatches");
    }

    /**
     * Counts the ops on {@code gpu} tensors that ran on the host, because the adapter cannot run them.
     *
     * @return their number so far
     */
    public long hostFallbacks() {
        return counters.get("host_fallbacks");
    }

    /**
     * Gives every counter, for a metrics library.
     *
     * @return an unmodifiable map, by names such as {@code live_bytes}
     */
    public Map<String, Long> asMap() {
        return Collections.unmodifiableMap(counters);
    }

    @Override
    public String toString() {
        StringJoiner text = new StringJoiner(", ", "Stats(", ")");
        counters.forEach((name, value) -> text.add(name + "=" + value));
        return Pattern.compile("_(.)").matcher(text.toString())
            .replaceAll(found -> found.group(1).toUpperCase(Locale.ROOT));
    }
}
