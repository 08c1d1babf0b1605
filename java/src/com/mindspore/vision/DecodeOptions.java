package com.mindspore.vision;

import java.util.HashMap;
import java.util.Map;

/** Which boxes to keep. Each method changes these options and returns them. */
public final class DecodeOptions {
    final Map<String, Object> values = new HashMap<>();

    /** Starts with a confidence of 0.25, an IoU of 0.45 and at most 300 detections. */
    public DecodeOptions() {
    }

    /** Sets the score that a box must exceed. */
    public DecodeOptions confidence(double confidence) {
        return with("confidence", confidence);
    }

    /** Sets the overlap with a better box of its class above which a box is removed. */
    public DecodeOptions iou(double iou) {
        return with("iou", iou);
    }

    /** Sets the most detections for one image. */
    public DecodeOptions maxDetections(int maxDetections) {
        return with("max_detections", maxDetections);
    }

    /** Names the head, {@code "v5"}, {@code "v8"} or {@code "v11"}, where the output's shape does not tell. */
    public DecodeOptions head(String head) {
        return with("head", head);
    }

    private DecodeOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
