"""From a detector's output to boxes."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import KINDS, Array, float32, float64, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._functions.quantization import dequantize
from mstensor._ir.node import Node, leaf
from mstensor._tensor.tensor import Tensor
from mstensor.vision._heads import Candidates, Head, head_of, host_candidates
from mstensor.vision._letterbox import Letterbox
from mstensor.vision._suppression import survivors

if TYPE_CHECKING:
    from mstensor._backends.gpu.device import Gpu


class Detection(NamedTuple):
    """An object that was found. `box` is x1, y1, x2, y2."""

    box: tuple[float, float, float, float]
    score: float
    class_id: int


def decode(
    output: Tensor | Array,
    letterbox: Letterbox | Sequence[Letterbox] | None = None,
    *,
    confidence: float = 0.25,
    iou: float = 0.45,
    max_detections: int = 300,
    head: str | None = None,
) -> list[list[Detection]]:
    """For each image of a YOLO output, its detections, best first.

    With what `preprocess` gave as `letterbox`, boxes are in the picture's pixels, and otherwise in the model's.
    A score must exceed `confidence`. A box goes if a better one of its class overlaps it by more than `iou`.
    `head` is `"v5"`, `"v8"` or `"v11"`, and is needed only where the shape does not tell.
    """
    confidence, iou = _fraction("confidence", confidence), _fraction("iou", iou)
    if not isinstance(max_detections, int | Integral) or max_detections < 1:
        raise InvalidValueError(f"expected max_detections to be an integer of 1 or more, got {max_detections!r}")
    node = _as_floats(output)
    found = head_of(node.shape, head)
    letterboxes = _one_for_each(letterbox, node.shape[0])
    if not node.size:
        return [[] for _ in letterboxes]
    with np.errstate(all="ignore"):
        candidates = _candidates(node, found, confidence)
        return [_detections(*each, iou, max_detections) for each in zip(candidates, letterboxes, strict=True)]


def _fraction(name: str, value: float) -> float:
    if not isinstance(value, float | Real) or not 0 <= value <= 1:
        raise InvalidValueError(f"expected {name} from 0 to 1, got {value!r}")
    return float(value)


def _as_floats(output: Tensor | Array) -> Node:
    if isinstance(output, np.ndarray):
        node = leaf(output, output.shape, from_numpy(output.dtype), CPU)
    elif isinstance(output, Tensor):
        output._concrete()
        if output.quant_params:
            output = dequantize(output).evaluate()
        elif output.dtype is float64:
            output = output.astype(float32).evaluate()
        node = output._concrete()
    else:
        raise InvalidTypeError(f"expected a tensor or an array as the output, got {type(output).__name__}")
    if KINDS[node.dtype] != "f":
        raise InvalidTypeError(f"expected a float or quantised output, got {node.dtype} without quant_params")
    return node


def _one_for_each(letterbox: Letterbox | Sequence[Letterbox] | None, images: int) -> Sequence[Letterbox | None]:
    if letterbox is None or isinstance(letterbox, Letterbox):
        return [letterbox] * images
    if not isinstance(letterbox, Sequence) or not all(isinstance(each, Letterbox) for each in letterbox):
        raise InvalidTypeError(f"expected the Letterbox or the list that preprocess gave, got {letterbox!r}")
    if len(letterbox) != images:
        raise InvalidValueError(f"expected a letterbox for each of {images} images, got {len(letterbox)}")
    return letterbox


def _candidates(node: Node, head: Head, confidence: float) -> list[Candidates]:
    if node.device is CPU:
        return [host_candidates(image, head, confidence) for image in node.data]
    from mstensor.vision._gpu_scoring import gpu_candidates

    return gpu_candidates(cast("Gpu", node.device), node, head, confidence)


def _detections(candidates: Candidates, letterbox: Letterbox | None, iou: float, limit: int) -> list[Detection]:
    boxes, scores, class_ids = candidates
    if not scores.size:
        return []
    centres, halves = boxes[:2], boxes[2:] / 2
    corners = np.concatenate([centres - halves, centres + halves])
    if not (is_finite := np.isfinite(corners)).all():
        usable = is_finite.all(axis=0)
        corners, scores, class_ids = corners[:, usable], scores[usable], class_ids[usable]
    kept = np.array(survivors(corners, class_ids, iou, limit), np.intp)
    found = corners.T[kept]
    if letterbox is not None:
        found = (found - (letterbox.left, letterbox.top) * 2) / letterbox.scale
        found = np.minimum(np.maximum(found, 0), (letterbox.width, letterbox.height) * 2)
    fields = zip(map(tuple, found.tolist()), scores[kept].tolist(), class_ids[kept].tolist(), strict=True)
    return list(map(Detection._make, fields))
