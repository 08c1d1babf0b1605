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

    Letterbox(List<Number> fields) {
        width = fields.get(0).intValue();
        height = fields.get(1).intValue();
        scale = fields.get(2).doubleValue();
        left = fields.get(3).intValue();
        top = fields.get(4).intValue();
        scaledWidth = fields.get(5).intValue();
        scaledHeight = fields.get(6).intValue();
        scaleY = fields.get(7).doubleValue();
    }

    /** Returns the picture's own width. */
    public int width() {
        return width;
    }

    /** Returns the picture's own height. */
    public int height() {
        return height;
    }

    /** Returns what the picture's width was multiplied by. */
    public double scale() {
        return scale;
    }

    /** Returns what its height was multiplied by, which is {@link #scale} unless it was stretched or cropped. */
    public double scaleY() {
        return scaleY;
    }

    /** Returns the padding to its left, which is negative where it was cropped. */
    public int left() {
        return left;
    }

    /** Returns the padding above it, which is negative where it was cropped. */
    public int top() {
        return top;
    }

    /** Returns its width in the input. */
    public int scaledWidth() {
        return scaledWidth;
    }

    /** Returns its height in the input. */
    public int scaledHeight() {
        return scaledHeight;
    }

    List<Object> fields() {
        return List.of(width, height, scale, left, top, scaledWidth, scaledHeight, scaleY);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Letterbox && fields().equals(((Letterbox) other).fields());
    }

    @Override
    public int hashCode() {
        return fields().hashCode();
    }

    @Override
    public String toString() {
        List<Object> fields = fields();
        return "Letterbox" + (scaleY == scale ? fields.subList(0, fields.size() - 1) : fields);
    }
}
