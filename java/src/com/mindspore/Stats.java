package com.mindspore;

import java.util.List;

/** The process's counters at one moment, for both languages together, from {@link Tensors#stats}. */
public final class Stats {
    private final List<Long> counters;

    Stats(List<Long> counters) {
        this.counters = counters;
    }

    /** Returns how many tensors are neither freed nor collected. Views do not count. */
    public long liveTensors() {
        return counters.get(0);
    }

    /** Returns the size of the live tensors' values. */
    public long liveBytes() {
        return counters.get(1);
    }

    /** Returns how many kernels were launched on any adapter so far. */
    public long gpuDispatches() {
        return counters.get(2);
    }

    /** Returns how many ops on {@code gpu} tensors ran on the host so far, because the adapter cannot run them. */
    public long hostFallbacks() {
        return counters.get(3);
    }

    @Override
    public String toString() {
        return "Stats(liveTensors=" + liveTensors() + ", liveBytes=" + liveBytes() + ", gpuDispatches="
            + gpuDispatches() + ", hostFallbacks=" + hostFallbacks() + ")";
    }
}
