package com.mindspore.vision;

import java.util.List;

/** Where a picture lies in a model's input. */
public final class Letterbox {
    private final int width;
    private final int height;
    private final double scale;
    private final int left;
    private final int top;
    private final int scaledWidth;
    private final int scaledHeight;
    private final double scaleY;
    private final List<Object> fields;

    /** The last three fields, which are the input's sides and the recipe, are only for decoding. */
    Letterbox(List<Object> fields) {
        this.fields = fields;
        width = number(0).intValue();
        height = number(1).intValue();
        scale = number(2).doubleValue();
        left = number(3).intValue();
        top = number(4).intValue();
        scaledWidth = number(5).intValue();
        scaledHeight = number(6).intValue();
        scaleY = number(7).doubleValue();
    }

    /** {@return the picture's own width} */
    public int width() {
        return width;
    }

    /** {@return the picture's own height} */
    public int height() {
        return height;
    }

    /** {@return what the picture's width was multiplied by} */
    public double scale() {
        return scale;
    }

    /** {@return what its height was multiplied by, which is {@link #scale} unless it was stretched or cropped} */
    public double scaleY() {
        return scaleY;
    }

    /** {@return the padding to its left, which is negative where it was cropped} */
    public int left() {
        return left;
    }

    /** {@return the padding above it, which is negative where it was cropped} */
    public int top() {
        return top;
    }

    /** {@return its width in the input} */
    public int scaledWidth() {
        return scaledWidth;
    }

    /** {@return its height in the input} */
    public int scaledHeight() {
        return scaledHeight;
    }

    List<Object> fields() {
        return fields;
    }

    private Number number(int at) {
        return (Number) fields.get(at);
    }

    private List<Object> place() {
        return List.of(width, height, scale, left, top, scaledWidth, scaledHeight, scaleY);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Letterbox && place().equals(((Letterbox) other).place());
    }

    @Override
    public int hashCode() {
        return place().hashCode();
    }

    @Override
    public String toString() {
        List<Object> place = place();
        return "Letterbox" + (scaleY == scale ? place.subList(0, place.size() - 1) : place);
    }
}
