package com.mindspore.config;

import com.mindspore.TensorArgumentException;
import com.mindspore.internal.Refusals;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;

/**
 * How a {@link com.mindspore.ModelParallelRunner} is to run, as in MindSpore Lite. The workers, the context, the
 * queue's limit and the timeout count. The other settings are for MindSpore Lite's own runtime, and change nothing.
 */
public class RunnerConfig {
    private static final Refusals REFUSALS = new Refusals(RunnerConfig.class);

    private long pointer;
    private MSContext context = new MSContext();
    private int workersNum;
    private int queueLimit = Integer.MAX_VALUE;
    private Duration timeout;
    private String configPath = "";
    private List<Integer> deviceIds = List.of();

    /** Makes a configuration for the CPU, with a worker for each core. */
    public RunnerConfig() {
    }

    /**
     * Starts afresh for the CPU, and returns true.
     *
     * @return whether the settings were accepted
     */
    public boolean init() {
        return init(new MSContext());
    }

    /**
     * Starts afresh with a copy of the context, whose threads are those of each worker. Null gives false.
     *
     * @param msContext the devices and threads of each worker
     * @return whether the settings were accepted
     */
    public boolean init(MSContext msContext) {
        if (msContext == null) {
            return REFUSALS.refuse("init", "expected a context, got null");
        }
        pointer = Pointers.next();
        context = msContext.copy();
        workersNum = 0;
        queueLimit = Integer.MAX_VALUE;
        timeout = null;
        configPath = "";
        deviceIds = List.of();
        return true;
    }

    /** {@return a copy of the context} */
    public MSContext getContext() {
        return context.copy();
    }

    /**
     * Sets how many calls compute at once, where 0 means as many as fill the cores.
     *
     * @param workersNum the number of workers
     */
    public void setWorkersNum(int workersNum) {
        this.workersNum = workersNum;
    }

    /** {@return how many calls compute at once} */
    public int getWorkersNum() {
        return workersNum;
    }

    /**
     * Bounds the queue. A call that finds it full is refused at once.
     *
     * @param queueLimit how many calls may wait for a worker; by default, any number
     * @throws TensorArgumentException if it is negative
     */
    public void setQueueLimit(int queueLimit) {
        if (queueLimit < 0) {
            throw new TensorArgumentException("expected a queue limit of 0 or more, got " + queueLimit);
        }
        this.queueLimit = queueLimit;
    }

    /**
     * Returns the queue's bound.
     *
     * @return how many calls may wait for a worker
     */
    public int getQueueLimit() {
        return queueLimit;
    }

    /**
     * Limits the time of each call, with its wait for a worker.
     *
     * @param timeout more than zero
     * @throws TensorArgumentException if it is null or not positive
     */
    public void setTimeout(Duration timeout) {
        if (timeout == null || timeout.isNegative() || timeout.isZero()) {
            throw new TensorArgumentException("expected a timeout of more than zero, got " + timeout);
        }
        this.timeout = timeout;
    }

    /**
     * Returns the limit on each call's time.
     *
     * @return the timeout, if one was set
     */
    public Optional<Duration> getTimeout() {
        return Optional.ofNullable(timeout);
    }

    /**
     * Logs that the settings are ignored.
     *
     * @param section the name of a group of settings
     * @param config the settings by name
     */
    public void setConfigInfo(String section, HashMap<String, String> config) {
        REFUSALS.ignore("setConfigInfo", "[" + section + "] " + (config == null ? null : config.keySet()));
    }

    /**
     * Keeps the path of a file of settings, and logs that they are ignored.
     *
     * @param configPath the file of settings
     */
    public void setConfigPath(String configPath) {
        REFUSALS.ignore("setConfigPath", configPath);
        this.configPath = configPath == null ? "" : configPath;
    }

    /** {@return the path of the file of settings, which is empty at first} */
    public String getConfigPath() {
        return configPath;
    }

    /**
     * Keeps the numbers of the cards to use, and logs that they are ignored. Null means none.
     *
     * @param deviceIds the numbers of the cards
     */
    public void setDeviceIds(ArrayList<Integer> deviceIds) {
        REFUSALS.ignore("setDeviceIds", deviceIds);
        this.deviceIds = deviceIds == null ? List.of() : new ArrayList<>(deviceIds);
    }

    /** {@return the numbers of the cards to use} */
    public ArrayList<Integer> getDeviceIds() {
        return new ArrayList<>(deviceIds);
    }

    /** {@return a number that no other configuration has, or 0 before {@link #init} and after {@link #free}} */
    public long getRunnerConfigPtr() {
        return pointer;
    }

    /** Forgets the settings. Runners that were made with them go on working. */
    public void free() {
        init();
        pointer = 0;
    }
}
