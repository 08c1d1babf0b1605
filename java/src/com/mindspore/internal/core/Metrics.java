package com.mindspore.internal.core;

import java.lang.management.ManagementFactory;
import javax.management.JMException;
import javax.management.ObjectName;

/** The process's one MXBean. It belongs to the core, so it keeps no application's class loader. */
public final class Metrics implements EngineMXBean {
    private static final String NAME = "com.mindspore:type=Engine";

    private final Core core;

    private Metrics(Core core) {
        this.core = core;
    }

    static void register(Core core) {
        try {
            ManagementFactory.getPlatformMBeanServer().registerMBean(new Metrics(core), new ObjectName(NAME));
        } catch (JMException | RuntimeException e) {
            core.log("com.mindspore", "WARNING", "could not register " + NAME + ": " + e);
        }
    }

    @Override
    public long getLiveTensors() {
        return counter("live_tensors");
    }

    @Override
    public long getLiveBytes() {
        return counter("live_bytes");
    }

    @Override
    public long getCpuBytes() {
        return counter("cpu_bytes");
    }

    @Override
    public long getGpuBytes() {
        return counter("gpu_bytes");
    }

    @Override
    public long getLiveModels() {
        return counter("live_models");
    }

    @Override
    public long getPlanCacheHits() {
        return counter("plan_cache_hits");
    }

    @Override
    public long getPlanCacheMisses() {
        return counter("plan_cache_misses");
    }

    @Override
    public long getDiskCacheHits() {
        return counter("disk_cache_hits");
    }

    @Override
    public long getDiskCacheMisses() {
        return counter("disk_cache_misses");
    }

    @Override
    public long getGpuDispatches() {
        return counter("gpu_dispatches");
    }

    @Override
    public long getHostFallbacks() {
        return counter("host_fallbacks");
    }

    private long counter(String name) {
        Object value = core.askIfRunning("counter", name);
        return value == null ? 0 : (Long) value;
    }
}
