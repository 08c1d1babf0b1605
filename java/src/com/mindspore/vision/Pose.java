package com.mindspore.vision;

import static java.util.stream.Collectors.toList;

import java.util.List;

/** A detection with its keypoints. */
public final class Pose extends Detection {
    private final List<Keypoint> keypoints;

    /** Makes a pose, as for {@link Vision#draw}. */
    public Pose(Detection detection, List<Keypoint> keypoints) {
        super(detection);
        this.keypoints = List.copyOf(keypoints);
    }

    /** Returns the keypoints, in the model's order. */
    public List<Keypoint> keypoints() {
        return keypoints;
    }

    @Override
    List<Object> extras() {
        return List.of(keypoints.stream().map(Keypoint::fields).collect(toList()));
    }
}
