package com.mindspore.config;

import com.mindspore.internal.Refusals;

/** MindSpore Lite's settings for a model that is built from a training graph. They can serve any number of builds. */
public class TrainCfg {
    private static final Refusals REFUSALS = new Refusals(TrainCfg.class);
    private static final float DEFAULT_LOSS_SCALE = 128;

    private long pointer;
    private String lossName;
    private float lossScale = DEFAULT_LOSS_SCALE;

    /** Makes settings that are yet to be initialised. A build takes them for the defaults. */
    public TrainCfg() {
    }

    /**
     * Initialises these settings to the defaults.
     *
     * @return true
     */
    public boolean init() {
        return init(null);
    }

    /**
     * Initialises these settings with one more name for the loss. Eval mode gives the tensors that enter the loss.
     *
     * @param name a part of the names of the loss's nodes, besides {@code loss_fct}, {@code _loss_fn} and
     *     {@code SigmoidCrossEntropy}; or null
     * @return true
     */
    public boolean init(String name) {
        free();
        pointer = Pointers.next();
        lossName = name;
        return true;
    }

    /**
     * Stores a loss scale for float16. Training computes in float32, so it changes no result.
     *
     * @param dynamicLossScale has no effect
     * @param scale a training graph builds only if this is above 0
     * @param thresholdIterNum has no effect
     * @return false before {@link #init}
     */
    public boolean addMixPrecisionCfg(boolean dynamicLossScale, float scale, int thresholdIterNum) {
        if (pointer == 0) {
            return REFUSALS.refuse("addMixPrecisionCfg", "expected initialised settings, got none: call init");
        }
        lossScale = scale;
        return true;
    }

    /**
     * Gives the name from {@link #init(String)}.
     *
     * @return that name, or null
     */
    public String getLossName() {
        return lossName;
    }

    /**
     * Gives the scale from {@link #addMixPrecisionCfg}.
     *
     * @return that scale, or 128
     */
    public float getLossScale() {
        return lossScale;
    }

    /**
     * Tells whether these settings are initialised.
     *
     * @return a number that no other settings have, or 0 before {@link #init} and after {@link #free}
     */
    public long getTrainCfgPtr() {
        return pointer;
    }

    /** Undoes {@link #init}. */
    public void free() {
        pointer = 0;
        lossName = null;
        lossScale = DEFAULT_LOSS_SCALE;
    }
}
