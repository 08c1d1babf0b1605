package com.mindspore.internal.core;

/** The attributes of {@code com.mindspore:type=Engine}. {@link com.mindspore.Stats} describes each. */
public interface EngineMXBean {
    long getLiveTensors();

    long getLiveBytes();

    long getCpuBytes();

    long getGpuBytes();

    long getLiveModels();

    long getPlanCacheHits();

    long getPlanCacheMisses();

    long getDiskCacheHits();

    long getDiskCacheMisses();

    long getGpuDispatches();

    long getHostFallbacks();
}
