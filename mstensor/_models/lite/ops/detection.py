"""Ops that choose among boxes."""

import numpy as np

from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import (
    END,
    LiteValue,
    apply,
    apply_many,
    concat,
    each,
    padded,
    reshape,
    sliced,
    unsqueeze,
    vector,
)


@rule("NonMaxSuppression")
def _non_max_suppression(
    node: LiteNode, boxes: LiteValue, scores: LiteValue, most: LiteValue, *thresholds: LiteValue
) -> LiteValue:
    (count,), zero = most.integers(), scores.constant(0)  # Lite's absent score threshold is 0, where ONNX has none.
    limits = [reshape(threshold, [1]) for threshold in (*thresholds, zero, zero)[:2]]
    is_flat = boxes.wire.shape is not None and boxes.rank == 2  # TensorFlow's: one image, one class, and plain indices.
    if is_flat:
        boxes, scores = unsqueeze(boxes, [0]), reshape(scores, [1, 1, -1])
    chosen = apply("NonMaxSuppression", boxes, scores, [count], *limits, center_point_box=node["center_point_box"])
    if is_flat:
        chosen = apply("Gather", chosen, chosen.constant(2), axis=1)
    return sliced(chosen, {0: (0, count, 1)}).cast(np.int32)  # Lite caps the total, and ONNX each class.


@rule("DetectionPostProcess")
def _detection_post_process(
    node: LiteNode, offsets: LiteValue, scores: LiteValue, anchors: LiteValue
) -> list[LiteValue]:
    """The head of TFLite's SSD: boxes, classes and scores, filled up with zeros, and their count."""
    boxes, most = _corners(node, offsets, anchors), node["max_detections"]
    scores = sliced(reshape(scores, [boxes.length(0), -1]), {1: (-node["num_classes"], END, 1)})  # No background.
    each_box = node["max_classes_per_detection"]
    if node["use_regular_nms"]:
        classes, kept = _suppressed(node, boxes, scores.transposed(1, 0), node["detections_per_class"])
        best = apply("Gather", reshape(scores, [-1]), kept * node["num_classes"] + classes)
        best, order = apply_many("TopK", 2, best, each("Min", vector(best, best.lengths()), most))
        classes, kept = apply("Gather", classes, order), apply("Gather", kept, order)
    else:
        best, classes = apply_many("TopK", 2, scores, [min(each_box, node["num_classes"])])
        _, kept = _suppressed(node, boxes, sliced(best, {1: (0, 1, 1)}).transposed(1, 0), most)
        best, classes = apply("Gather", best, kept), apply("Gather", classes, kept)
        kept = reshape(kept, [-1, 1]) + classes * 0
    rows = apply("Gather", boxes, reshape(kept, [-1])), reshape(classes, [-1]).real(), reshape(best, [-1])
    count, room = rows[2].length(0), most * each_box
    filled = [padded(part, [(0, room - count), (0, 0)][: part.rank]) for part in rows]
    return [*(reshape(part, [1, room, 4][: part.rank + 1]) for part in filled), vector(boxes, [count]).real()]


def _corners(node: LiteNode, offsets: LiteValue, anchors: LiteValue) -> LiteValue:
    """Top, left, bottom and right, from offsets to anchors that are a centre and a size."""
    height, width, across, down = node["scale"]
    scaled = reshape(offsets, [-1, 4]) / offsets.constant([down, across, height, width])
    moves, grows = apply_many("Split", 2, scaled, axis=1)
    centres, sizes = apply_many("Split", 2, reshape(anchors.real(), [-1, 4]), axis=1)
    centres, halves = moves * sizes + centres, each("Exp", grows) * sizes * 0.5
    return concat([centres - halves, centres + halves], 1)


def _suppressed(node: LiteNode, boxes: LiteValue, scores: LiteValue, most: int) -> list[LiteValue]:
    """The class and the box of each survivor, from a row of scores for each class."""
    # Lite keeps a score that equals the threshold, and ONNX does not.
    lowest = np.nextafter(np.float32(node["nms_score_threshold"]), np.float32(-np.inf))
    limits = boxes.constant([node["nms_iou_threshold"]]), boxes.constant([lowest])
    chosen = apply("NonMaxSuppression", unsqueeze(boxes, [0]), unsqueeze(scores, [0]), [most], *limits)
    return [apply("Gather", chosen, chosen.constant(column), axis=1) for column in (1, 2)]
