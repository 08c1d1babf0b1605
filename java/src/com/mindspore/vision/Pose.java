package com.mindspore.vision;

import static java.util.stream.Collectors.toList;

import java.util.List;

/** A detection with its keypoints. */
public final class Pose extends Detection {
    private final List<Keypoint> keypoints;

    /**
     * Makes a pose, as for {@link Vision#draw}.
     *
     * @param detection the box, score and class
     * @param keypoints the points, in the model's order
     */
    public Pose(Detection detection, List<Keypoint> keypoints) {
        super(detection);
        this.keypoints = List.copyOf(keypoints);
    }

    /** {@return the keypoints, in the model's order} */
    public List<Keypoint> keypoints() {
        return keypoints;
    }

    @Override
    List<Object> extras() {
        return List.of(keypoints.stream().map(Keypoint::fields).collect(toList()));
    }
}
