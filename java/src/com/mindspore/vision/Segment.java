package com.mindspore.vision;

import java.awt.image.BufferedImage;
import java.nio.ByteBuffer;
import java.util.List;

/** A detection with its pixels. It stores only the part of its mask that lies in its box. */
public final class Segment extends Detection {
    private final int width;
    private final int height;
    private final int left;
    private final int top;
    private final int columns;
    private final int rows;
    private final byte[] inside;

    /** {@code place} is the picture's width and height, and then the left, top, width and height of the part. */
    Segment(Detection detection, int[] place, byte[] inside) {
        super(detection);
        width = place[0];
        height = place[1];
        left = place[2];
        top = place[3];
        columns = place[4];
        rows = place[5];
        this.inside = inside;
    }

    /**
     * {@return whether a pixel of the picture belongs to the object}
     *
     * @param x the distance from the left edge, in pixels
     * @param y the distance from the top edge, in pixels
     */
    public boolean contains(int x, int y) {
        return x >= left && x < left + columns && y >= top && y < top + rows
            && inside[(y - top) * columns + x - left] != 0;
    }

    /** {@return a new black image of the picture's size, in which the object is white} */
    public BufferedImage mask() {
        BufferedImage mask = new BufferedImage(width, height, BufferedImage.TYPE_BYTE_BINARY);
        if (inside.length > 0) {
            mask.getRaster().setDataElements(left, top, columns, rows, inside);
        }
        return mask;
    }

    @Override
    List<Object> extras() {
        return List.of(List.of(width, height, left, top, columns, rows), ByteBuffer.wrap(inside));
    }
}
