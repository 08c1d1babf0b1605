package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;

/** Zeros, ones, or one of the random initializers with its defaults. */
public enum InitType implements Initializer {
    /** Zeros. */
    ZERO,
    /** Ones. */
    ONE,
    /** {@code Initializer.randomNormal(0.01)}. */
    NORMAL,
    /** {@code Initializer.truncatedNormal(0.01, -2, 2)}. */
    TRUNCNORM,
    /** {@code Initializer.uniform(0.07)}. */
    UNIFORM,
    /** {@code Initializer.xavierUniform(1)}. */
    XAVIERUNIFORM;

    @Override
    public MSTensor make(int[] shape, int dataType, long seed, long seed2) {
        return Bridge.call(Calls.MAKING_INITIALIZE, Arguments.shape(shape), dataType, seed, seed2, name(), null);
    }

    @Override
    public MSTensor make(int[] shape, int dataType) {
        return Bridge.call(Calls.MAKING_INITIALIZE, Arguments.shape(shape), dataType, null, null, name(), null);
    }
}
