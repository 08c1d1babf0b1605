package com.mindspore.config;

import com.mindspore.internal.Refusals;

/** MindSpore Lite's settings for training from a model file. That is not supported: no model builds with them. */
public class TrainCfg {
    private static final Refusals REFUSALS = new Refusals(TrainCfg.class);

    private long pointer;

    /** Makes settings that are yet to be initialised. */
    public TrainCfg() {
    }

    /** Marks these settings as asking for training, and returns true. */
    public boolean init() {
        pointer = Pointers.next();
        return true;
    }

    /** The same as {@link #init()}. */
    public boolean init(String lossName) {
        return init();
    }

    /** Returns false, since training is not supported. */
    public boolean addMixPrecisionCfg(boolean dynamicLossScale, float lossScale, int thresholdIterNum) {
        return REFUSALS.refuse("addMixPrecisionCfg", "training from a model file is not supported");
    }

    /** Returns a number that no other settings have, or 0 before {@link #init} and after {@link #free}. */
    public long getTrainCfgPtr() {
        return pointer;
    }

    /** Undoes {@link #init}. */
    public void free() {
        pointer = 0;
    }
}
