package com.mindspore.vision;

import java.nio.ByteBuffer;
import java.util.List;

/** A video frame: a Y plane, then one U, V pair for each 2 by 2 pixels. By default, BT.601's limited range. */
public final class Nv12Frame extends Picture {
    /**
     * Makes a frame with no padding.
     *
     * @param data both planes
     * @param width the width in pixels
     * @param height the height in pixels
     */
    public Nv12Frame(ByteBuffer data, int width, int height) {
        this(data, width, height, width, height);
    }

    /**
     * Makes a frame whose rows are {@code rowStride} bytes apart, with the pairs after {@code heightStride} rows.
     *
     * @param data both planes
     * @param width the width in pixels
     * @param height the height in pixels
     * @param rowStride the distance in bytes between the starts of two rows
     * @param heightStride the number of rows before the chroma plane
     */
    public Nv12Frame(ByteBuffer data, int width, int height, int rowStride, int heightStride) {
        this(data, width, height, rowStride, heightStride, "bt601", false);
    }

    /**
     * Makes a frame with the matrix {@code "bt601"}, or {@code "bt709"} as HD video mostly has. With {@code fullRange},
     * Y runs from 0 to 255 rather than from 16 to 235.
     *
     * @param data both planes
     * @param width the width in pixels
     * @param height the height in pixels
     * @param rowStride the distance in bytes between the starts of two rows
     * @param heightStride the number of rows before the chroma plane
     * @param matrix the colour matrix
     * @param fullRange whether Y uses all 256 levels
     */
    public Nv12Frame(ByteBuffer data, int width, int height, int rowStride, int heightStride, String matrix,
        boolean fullRange) {
        super(() -> List.of("nv12", data, width, height, rowStride, heightStride, matrix, fullRange),
            () -> new int[] {width, height});
    }
}
