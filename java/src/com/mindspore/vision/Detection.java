package com.mindspore.vision;

import java.util.ArrayList;
import java.util.List;

/** An object that was found: its box, its score and its class. */
public class Detection {
    private final float x1;
    private final float y1;
    private final float x2;
    private final float y2;
    private final float score;
    private final int classId;

    /**
     * Makes a detection, as for {@link Vision#draw}.
     *
     * @param x1 the left edge
     * @param y1 the top edge
     * @param x2 the right edge
     * @param y2 the bottom edge
     * @param score the model's confidence, from 0 to 1
     * @param classId the number of the class
     */
    public Detection(float x1, float y1, float x2, float y2, float score, int classId) {
        this.x1 = x1;
        this.y1 = y1;
        this.x2 = x2;
        this.y2 = y2;
        this.score = score;
        this.classId = classId;
    }

    Detection(Detection other) {
        this(other.x1, other.y1, other.x2, other.y2, other.score, other.classId);
    }

    /** {@return the left edge} */
    public final float x1() {
        return x1;
    }

    /** {@return the top edge} */
    public final float y1() {
        return y1;
    }

    /** {@return the right edge} */
    public final float x2() {
        return x2;
    }

    /** {@return the bottom edge} */
    public final float y2() {
        return y2;
    }

    /** {@return how sure the model is, from 0 to 1} */
    public final float score() {
        return score;
    }

    /** {@return the number of the class} */
    public final int classId() {
        return classId;
    }

    /** Returns what a subclass adds. */
    List<Object> extras() {
        return List.of();
    }

    final List<Object> fields() {
        List<Object> fields = new ArrayList<>(extras());
        fields.add(0, List.of(x1, y1, x2, y2, score, classId));
        return fields;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Detection && fields().equals(((Detection) other).fields());
    }

    @Override
    public int hashCode() {
        return fields().hashCode();
    }

    @Override
    public String toString() {
        return getClass().getSimpleName() + fields().get(0);
    }
}
