package com.mindspore.vision;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Which boxes to keep. Each method changes these options and returns them. */
public final class DecodeOptions {
    final Map<String, Object> values = new HashMap<>();

    /** Starts with a confidence of 0.25, an IoU of 0.45 and at most 300 detections. */
    public DecodeOptions() {
    }

    /**
     * Sets the score that a box must exceed.
     *
     * @param confidence a score from 0 to 1
     * @return these options
     */
    public DecodeOptions confidence(double confidence) {
        return with("confidence", confidence);
    }

    /**
     * Sets the overlap with a better box of its class above which a box is removed.
     *
     * @param iou the intersection over union above which the worse box is dropped
     * @return these options
     */
    public DecodeOptions iou(double iou) {
        return with("iou", iou);
    }

    /**
     * Sets the most detections for one image.
     *
     * @param maxDetections the limit
     * @return these options
     */
    public DecodeOptions maxDetections(int maxDetections) {
        return with("max_detections", maxDetections);
    }

    /**
     * Names the head, which otherwise follows from the recipe or from the output.
     *
     * @param head {@code "v5"}, {@code "v8"}, {@code "v11"}, {@code "end2end"}, {@code "yolox"}, {@code "detr"} or
     *     {@code "rtdetr"}
     * @return these options
     */
    public DecodeOptions head(String head) {
        return with("head", head);
    }

    /**
     * Says how many classes the model knows, so that an output with another count is refused.
     *
     * @param classes the number of classes
     * @return these options
     */
    public DecodeOptions classes(int classes) {
        return with("classes", classes);
    }

    /**
     * For {@link Vision#decodePoses} alone: how many keypoints a pose has, if not 17.
     *
     * @param count the number of keypoints
     * @return these options
     */
    public DecodeOptions keypoints(int count) {
        return with("keypoints", count);
    }

    /**
     * The same for keypoints of 2 {@code numbers}, an x and a y, or of 3, with a score.
     *
     * @param count the number of keypoints
     * @param numbers 2 or 3
     * @return these options
     */
    public DecodeOptions keypoints(int count, int numbers) {
        return with("keypoints", List.of(count, numbers));
    }

    Map<String, Object> withoutKeypoints() {
        Map<String, Object> others = new HashMap<>(values);
        others.remove("keypoints");
        return others;
    }

    private DecodeOptions with(String name, Object value) {
        values.put(name, value);
        return this;
    }
}
