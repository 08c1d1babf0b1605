package com.mindspore.config;

import com.mindspore.internal.Refusals;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * How a {@link com.mindspore.Model} is to run, as in MindSpore Lite. The threads and the devices reach ONNX Runtime.
 * The other settings are kept and given back, but change nothing: ONNX Runtime places its threads itself, and a model
 * computes in the types that its file names.
 */
public class MSContext {
    private static final Refusals REFUSALS = new Refusals(MSContext.class);
    private static final int DEFAULT_THREADS = 2;

    private final Set<Integer> deviceTypes = new LinkedHashSet<>();
    private long pointer;
    private int threadNum;
    private int interOpParallelNum;
    private int affinityMode;
    private List<Integer> affinityCores = List.of();
    private boolean isParallel;

    /** Makes a context with no device. */
    public MSContext() {
    }

    /**
     * Starts afresh with two threads, and returns true.
     *
     * @return whether the settings were accepted
     */
    public boolean init() {
        return init(DEFAULT_THREADS, CpuBindMode.NO_BIND);
    }

    /**
     * Starts afresh with this many threads, where 0 leaves the choice to ONNX Runtime. Fewer give false.
     *
     * @param threadNum the number of threads
     * @param cpuBindMode a constant of {@link CpuBindMode}
     * @return whether the settings were accepted
     */
    public boolean init(int threadNum, int cpuBindMode) {
        return init(threadNum, cpuBindMode, false);
    }

    /**
     * The same as {@link #init(int, int)} and then {@link #setEnableParallel}.
     *
     * @param threadNum the number of threads
     * @param cpuBindMode a constant of {@link CpuBindMode}
     * @param isEnableParallel kept, but has no effect
     * @return whether the settings were accepted
     */
    public boolean init(int threadNum, int cpuBindMode, boolean isEnableParallel) {
        if (threadNum < 0) {
            return REFUSALS.refuse("init", "expected 0 or more threads, got " + threadNum);
        }
        pointer = Pointers.next();
        this.threadNum = threadNum;
        interOpParallelNum = 0;
        affinityMode = cpuBindMode;
        affinityCores = List.of();
        isParallel = isEnableParallel;
        deviceTypes.clear();
        return true;
    }

    /**
     * Adds a {@link DeviceType}, the preferred one first. Returns false for an unknown code.
     *
     * @param deviceType a constant of {@link DeviceType}
     * @param isEnableFloat16 has no effect
     * @return whether the device was added
     */
    public boolean addDeviceInfo(int deviceType, boolean isEnableFloat16) {
        if (deviceType < DeviceType.DT_CPU || deviceType > DeviceType.DT_ASCEND) {
            return REFUSALS.refuse("addDeviceInfo", "expected a device type from " + DeviceType.DT_CPU + " to "
                + DeviceType.DT_ASCEND + ", got " + deviceType);
        }
        deviceTypes.add(deviceType);
        return true;
    }

    /**
     * The same as {@link #addDeviceInfo(int, boolean)}.
     *
     * @param deviceType a constant of {@link DeviceType}
     * @param isEnableFloat16 has no effect
     * @param npuFreq has no effect
     * @return whether the device was added
     */
    public boolean addDeviceInfo(int deviceType, boolean isEnableFloat16, int npuFreq) {
        return addDeviceInfo(deviceType, isEnableFloat16);
    }

    /**
     * Returns false, since Ascend is not supported.
     *
     * @param ascendDeviceInfo the settings of an Ascend card
     * @return whether the device was added
     */
    public boolean addDeviceInfo(AscendDeviceInfo ascendDeviceInfo) {
        return REFUSALS.refuse("addDeviceInfo", "Ascend is not supported: add DT_CPU or DT_GPU");
    }

    /** {@return the {@link DeviceType} codes, in the order in which they were added} */
    public int[] getDeviceTypes() {
        return deviceTypes.stream().mapToInt(Integer::intValue).toArray();
    }

    /** {@return a number that no other context has, or 0 before {@link #init} and after {@link #free}} */
    public long getMSContextPtr() {
        return pointer;
    }

    /**
     * Sets the number of threads for the models that are built from now on.
     *
     * @param threadNum the number of threads
     */
    public void setThreadNum(int threadNum) {
        this.threadNum = threadNum;
    }

    /** {@return the number of threads} */
    public int getThreadNum() {
        return threadNum;
    }

    /**
     * Sets how many ops may run at once.
     *
     * @param parallelNum kept, but has no effect
     */
    public void setInterOpParallelNum(int parallelNum) {
        interOpParallelNum = parallelNum;
    }

    /** {@return how many ops may run at once} */
    public int getInterOpParallelNum() {
        return interOpParallelNum;
    }

    /**
     * Sets the {@link CpuBindMode}.
     *
     * @param mode kept, but has no effect
     */
    public void setThreadAffinity(int mode) {
        affinityMode = mode;
    }

    /**
     * Sets the cores to run on. Null means none.
     *
     * @param coreList kept, but has no effect
     */
    public void setThreadAffinity(ArrayList<Integer> coreList) {
        affinityCores = coreList == null ? List.of() : new ArrayList<>(coreList);
    }

    /** {@return the {@link CpuBindMode}} */
    public int getThreadAffinityMode() {
        return affinityMode;
    }

    /** {@return the cores to run on} */
    public ArrayList<Integer> getThreadAffinityCoreList() {
        return new ArrayList<>(affinityCores);
    }

    /**
     * Sets whether several devices may work at once.
     *
     * @param isParallel kept, but has no effect
     */
    public void setEnableParallel(boolean isParallel) {
        this.isParallel = isParallel;
    }

    /** {@return whether several devices may work at once} */
    public boolean getEnableParallel() {
        return isParallel;
    }

    /** Forgets the settings. Models that were built with them go on working. */
    public void free() {
        init(0, CpuBindMode.NO_BIND);
        pointer = 0;
    }

    MSContext copy() {
        MSContext copy = new MSContext();
        copy.init(0, affinityMode, isParallel);
        copy.threadNum = threadNum;
        copy.interOpParallelNum = interOpParallelNum;
        copy.affinityCores = affinityCores;
        copy.deviceTypes.addAll(deviceTypes);
        return copy;
    }
}
