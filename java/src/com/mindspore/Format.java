package com.mindspore;

/** The order of an image tensor's axes. */
public enum Format {
    /** Not an image. */
    NONE,
    /** Batch, channels, height, width. */
    NCHW,
    /** Batch, height, width, channels. */
    NHWC;

    /** The engine numbers the formats from -1, as NNRt does. */
    static Format ofCode(int code) {
        return values()[code + 1];
    }
}
