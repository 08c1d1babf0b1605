package com.mindspore.vision;

import java.util.List;

/** One point of a {@link Pose}. */
public final class Keypoint {
    private final float x;
    private final float y;
    private final float score;

    /**
     * Makes a keypoint, as for {@link Vision#draw}.
     *
     * @param x the distance from the left edge, in pixels
     * @param y the distance from the top edge, in pixels
     * @param score the model's confidence, from 0 to 1
     */
    public Keypoint(float x, float y, float score) {
        this.x = x;
        this.y = y;
        this.score = score;
    }

    /** {@return the distance from the left edge} */
    public float x() {
        return x;
    }

    /** {@return the distance from the top edge} */
    public float y() {
        return y;
    }

    /** {@return how sure the model is that the point can be seen, or 1 from a model that does not say} */
    public float score() {
        return score;
    }

    List<Float> fields() {
        return List.of(x, y, score);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Keypoint && fields().equals(((Keypoint) other).fields());
    }

    @Override
    public int hashCode() {
        return fields().hashCode();
    }

    @Override
    public String toString() {
        return "Keypoint" + fields();
    }
}
