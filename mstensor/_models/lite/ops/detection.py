"""Ops that choose among boxes."""

import numpy as np

from mstensor._models.lite.graph import Node
from mstensor._models.lite.ops.rules import rule
from mstensor._models.lite.values import Value, apply, reshape, sliced


@rule("NonMaxSuppression")
def _non_max_suppression(node: Node, boxes: Value, scores: Value, most: Value, *thresholds: Value) -> Value:
    (count,), limits = most.integers(), (reshape(threshold, [1]) for threshold in thresholds)
    chosen = apply("NonMaxSuppression", boxes, scores, [count], *limits, center_point_box=node["center_point_box"])
    return sliced(chosen, {0: (0, count, 1)}).cast(np.int32)  # Lite caps the total, and ONNX each class.
