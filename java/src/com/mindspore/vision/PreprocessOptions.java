package com.mindspore.vision;

import com.mindspore.Format;
import com.mindspore.internal.Bridge;
import java.util.HashMap;
import java.util.Map;

/** The input that a model wants. Each method changes these options and returns them. */
public final class PreprocessOptions {
    final Map<String, Object> values = new HashMap<>();

    /** Starts with 640 by 640, NCHW and float32, on the default device. */
    public PreprocessOptions() {
    }

    /** Asks for a square. */
    public PreprocessOptions size(int side) {
        return size(side, side);
    }

    /** Asks for a rectangle, in the order of a shape. */
    public PreprocessOptions size(int height, int width) {
        return with("size", Bridge.tuple(new int[] {height, width}));
    }

    /** Asks for NCHW or NHWC. */
    public PreprocessOptions layout(Format layout) {
        return with("layout", String.valueOf(layout));
    }

    /** Asks for float32, float16 or uint8, by its code in {@link com.mindspore.config.DataType}. */
    public PreprocessOptions dataType(int dataType) {
        return with("dtype", dataType);
    }

    /** Asks for {@code "cpu"} or {@code "gpu"}. */
    public PreprocessOptions device(String device) {
        return with("device", device);
    }

    private PreprocessOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
