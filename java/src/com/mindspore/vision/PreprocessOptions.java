package com.mindspore.vision;

import com.mindspore.Device;
import com.mindspore.ElementType;
import com.mindspore.Format;
import com.mindspore.internal.Bridge;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** The input that a model wants. Each method changes these options and returns them. */
public final class PreprocessOptions {
    final Map<String, Object> values = new HashMap<>();

    /** Starts with a letterbox of 640 by 640, NCHW and float32, on the default device. */
    public PreprocessOptions() {
    }

    /**
     * Follows the way in which a family of models was trained. The other methods overrule it, in any order.
     *
     * @param recipe {@code "yolo"}, {@code "yolox"}, {@code "detr"}, {@code "rtdetr"} or {@code "imagenet"}
     * @return these options
     */
    public PreprocessOptions recipe(String recipe) {
        return with("recipe", recipe);
    }

    /**
     * Asks for a square, or with the fit {@code "shortest_edge"} for this length of the shorter side.
     *
     * @param side the length in pixels
     * @return these options
     */
    public PreprocessOptions size(int side) {
        return size(side, side);
    }

    /**
     * Asks for a rectangle, in the order of a shape.
     *
     * @param height the height in pixels
     * @param width the width in pixels
     * @return these options
     */
    public PreprocessOptions size(int height, int width) {
        return with("size", Bridge.tuple(new int[] {height, width}));
    }

    /**
     * Asks for NCHW or NHWC.
     *
     * @param layout the order of the tensor's axes
     * @return these options
     */
    public PreprocessOptions layout(Format layout) {
        return with("layout", String.valueOf(layout));
    }

    /**
     * Asks for float32, float16 or uint8, by its code in {@link com.mindspore.config.DataType}.
     *
     * @param dataType the element type
     * @return these options
     */
    public PreprocessOptions dataType(int dataType) {
        return with("dtype", dataType);
    }

    /**
     * Asks for float32, float16 or uint8.
     *
     * @param dataType the element type
     * @return these options
     */
    public PreprocessOptions dataType(ElementType dataType) {
        return dataType(dataType.code());
    }

    /**
     * Asks for a tensor on the CPU or a GPU.
     *
     * @param device where the result is to lie
     * @return these options
     */
    public PreprocessOptions device(Device device) {
        return device(device.name().toLowerCase(Locale.ROOT));
    }

    /**
     * Asks for {@code "cpu"} or {@code "gpu"}.
     *
     * @param device where the result is to lie
     * @return these options
     */
    public PreprocessOptions device(String device) {
        return with("device", device);
    }

    /**
     * Says how a picture goes into the input.
     *
     * @param fit {@code "letterbox"} or {@code "top_left"}, which pad it; {@code "stretch"}; {@code "crop"}, which
     *     keeps its centre; or {@code "shortest_edge"}, which gives the input its proportions
     * @return these options
     */
    public PreprocessOptions fit(String fit) {
        return with("fit", fit);
    }

    /**
     * Limits the longer side under the fit {@code "shortest_edge"}.
     *
     * @param maxSize the most pixels
     * @return these options
     */
    public PreprocessOptions maxSize(int maxSize) {
        return with("max_size", maxSize);
    }

    /**
     * Sets the order of the tensor's channels.
     *
     * @param channelOrder {@code "rgb"} or {@code "bgr"}
     * @return these options
     */
    public PreprocessOptions channelOrder(String channelOrder) {
        return with("channel_order", channelOrder);
    }

    /**
     * Has a crop scale the shorter side to {@code floor(size / cropRatio)} first.
     *
     * @param cropRatio the share of the shorter side that the crop keeps
     * @return these options
     */
    public PreprocessOptions cropRatio(double cropRatio) {
        return with("crop_ratio", cropRatio);
    }

    /**
     * Asks for {@code "bilinear"} or {@code "bicubic"}.
     *
     * @param interpolation the method of resizing
     * @return these options
     */
    public PreprocessOptions interpolation(String interpolation) {
        return with("interpolation", interpolation);
    }

    /**
     * Asks for Pillow's way of resizing, which classifiers are trained with, in place of OpenCV's.
     *
     * @param antialias true to filter as Pillow does
     * @return these options
     */
    public PreprocessOptions antialias(boolean antialias) {
        return with("antialias", antialias);
    }

    /**
     * Sets what is taken from levels that run from 0 to 1: one number, or one each for red, green and blue.
     *
     * @param mean the mean
     * @return these options
     */
    public PreprocessOptions mean(double... mean) {
        return with("mean", mean.clone());
    }

    /**
     * Sets what the levels are then divided by: one number, or three.
     *
     * @param std the standard deviation
     * @return these options
     */
    public PreprocessOptions std(double... std) {
        return with("std", std.clone());
    }

    /**
     * Sets the level of a letterbox's padding, from 0 to 255: one number, or three.
     *
     * @param padValue the level of the padding
     * @return these options
     */
    public PreprocessOptions padValue(int... padValue) {
        return with("pad_value", padValue.clone());
    }

    private PreprocessOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
