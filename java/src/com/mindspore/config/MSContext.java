package com.mindspore.config;

import java.util.LinkedHashSet;
import java.util.Set;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * How a {@link com.mindspore.Model} is to run, as in MindSpore Lite. The threads and the devices reach ONNX Runtime.
 * The other arguments are hints that change nothing here: a model computes in the types that its file names.
 */
public class MSContext {
    private static final int DEFAULT_THREADS = 2;

    private final Set<Integer> deviceTypes = new LinkedHashSet<>();
    private int threadNum;

    /** Makes a context with no device. */
    public MSContext() {
    }

    /** Starts afresh with two threads, and returns true. */
    public boolean init() {
        return init(DEFAULT_THREADS, CpuBindMode.NO_BIND);
    }

    /** Starts afresh with this many threads, where 0 leaves the choice to ONNX Runtime. Fewer give false. */
    public boolean init(int threadNum, int cpuBindMode) {
        if (threadNum < 0) {
            return refuse("init", "expected 0 or more threads, got " + threadNum);
        }
        this.threadNum = threadNum;
        deviceTypes.clear();
        return true;
    }

    /** The same as {@link #init(int, int)}. */
    public boolean init(int threadNum, int cpuBindMode, boolean isEnableParallel) {
        return init(threadNum, cpuBindMode);
    }

    /** Adds a {@link DeviceType}, the preferred one first. Returns false for an unknown code. */
    public boolean addDeviceInfo(int deviceType, boolean isEnableFloat16) {
        if (deviceType < DeviceType.DT_CPU || deviceType > DeviceType.DT_ASCEND) {
            return refuse("addDeviceInfo", "expected a device type from " + DeviceType.DT_CPU + " to "
                + DeviceType.DT_ASCEND + ", got " + deviceType);
        }
        deviceTypes.add(deviceType);
        return true;
    }

    /** The same as {@link #addDeviceInfo(int, boolean)}. */
    public boolean addDeviceInfo(int deviceType, boolean isEnableFloat16, int npuFreq) {
        return addDeviceInfo(deviceType, isEnableFloat16);
    }

    /** Returns the {@link DeviceType} codes, in the order in which they were added. */
    public int[] getDeviceTypes() {
        return deviceTypes.stream().mapToInt(Integer::intValue).toArray();
    }

    /** Sets the number of threads for the models that are built from now on. */
    public void setThreadNum(int threadNum) {
        this.threadNum = threadNum;
    }

    /** Returns the number of threads. */
    public int getThreadNum() {
        return threadNum;
    }

    /** Forgets the settings. Models that were built with them go on working. */
    public void free() {
        init(0, CpuBindMode.NO_BIND);
    }

    private static boolean refuse(String method, String cause) {
        String source = MSContext.class.getName();
        Logger.getLogger(source).logp(Level.SEVERE, source, method, cause);
        return false;
    }
}
