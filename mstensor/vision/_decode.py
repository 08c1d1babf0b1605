"""From a detector's output to boxes, poses and masks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import KINDS, Array, float32, float64, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import as_integers
from mstensor._functions.quantization import dequantize
from mstensor._ir.node import Node, leaf
from mstensor._tensor.tensor import Tensor
from mstensor.vision._detr_heads import DETR_HEADS, detr_candidates, has_no_object_class, logits_and_boxes
from mstensor.vision._letterbox import Letterbox, to_picture
from mstensor.vision._masks import Prototypes
from mstensor.vision._request import Candidates, Request
from mstensor.vision._results import Box, Detection, Pose, Segment  # Released pickles name `Detection` here.
from mstensor.vision._suppression import checked_count, checked_fraction, survivors
from mstensor.vision._yolo_heads import is_raw_yolox, yolo_candidates

Letterboxes: TypeAlias = Letterbox | Sequence[Letterbox] | None

Output: TypeAlias = Tensor | Array

HEADS = ("v5", "v8", "v11", "end2end", "yolox", *DETR_HEADS)
_DETR_OUTPUTS = ("logits", "pred_boxes")  # As `transformers` names them.


class _Objects(NamedTuple):
    """One image's objects, best first. Their extras are still as the model gave them."""

    letterbox: Letterbox | None
    fields: list[tuple[Box, float, int]]
    extras: Array


def decode(
    output: Output | Sequence[Output] | Mapping[str, Output],
    letterbox: Letterboxes = None,
    *,
    confidence: float = 0.25,
    iou: float = 0.45,
    max_detections: int = 300,
    head: str | None = None,
    classes: int | None = None,
) -> list[list[Detection]]:
    """For each image of a detector's output, its detections, best first. DETR's two outputs come as a list.

    With what `preprocess` gave as `letterbox`, boxes are in the picture's pixels, and otherwise in the model's units.
    A score must exceed `confidence`. Under a head that needs NMS, a box goes if a better one of its class overlaps it
    by more than `iou`.

    `head` is `"v5"`, `"v8"`, `"v11"`, `"end2end"`, `"yolox"`, `"detr"` or `"rtdetr"`. The last three follow from the
    recipe that `preprocess` was given, and the others from the output, unless an error asks for one. `classes` is how
    many the model knows. An output that does not fit these two is refused.
    """
    remedy = (
        "pass the model's own head= ('v5', 'v8', 'end2end', 'yolox', 'detr' or 'rtdetr') and classes=, "
        "or use decode_poses or decode_masks for a model that finds those"
    )
    outputs = [_as_floats(each) for each in _listed(output)]
    request = _request(outputs[0], letterbox, head, classes, 0, confidence, remedy)
    images = _decode(outputs, request, iou, max_detections)
    return [list(map(Detection._make, each.fields)) for each in images]


def decode_poses(
    output: Tensor | Array,
    letterbox: Letterboxes = None,
    *,
    keypoints: int | Sequence[int] = 17,
    confidence: float = 0.25,
    iou: float = 0.45,
    max_detections: int = 300,
    head: str | None = None,
    classes: int | None = None,
) -> list[list[Pose]]:
    """`decode` for a pose model. `keypoints` is their number, or `(number, 2)` if they have no score of their own."""
    given = as_integers(keypoints, "keypoints")
    if len(given) not in (1, 2) or given[0] < 1 or given[1:] not in ((), (2,), (3,)):
        raise InvalidValueError(f"expected a number of keypoints, or (number, 2 or 3), got {keypoints!r}")
    count, numbers = (*given, 3)[:2]
    remedy = f"pass the pose model's own keypoints= (not {keypoints!r}), head= and classes="
    table, poses = _as_floats(output), []
    request = _request(table, letterbox, head, classes, count * numbers, confidence, remedy)
    for image in _decode([table], request, iou, max_detections):
        points = np.ones((len(image.fields), count, 3))
        points[:, :, :numbers] = image.extras.reshape(-1, count, numbers)
        if (np.abs(points[:, :, 2] - 0.5) > 0.55).any():
            raise InvalidValueError(
                f"expected keypoints with scores from 0 to 1, got {points[:, :, 2].max():.4g}: {remedy}"
            )
        points[:, :, :2] = to_picture(points[:, :, :2], image.letterbox)
        listed = [tuple((x, y, score) for x, y, score in each) for each in points.tolist()]
        poses.append([Pose(*fields, its) for fields, its in zip(image.fields, listed, strict=True)])
    return poses


def decode_masks(
    output: Tensor | Array,
    prototypes: Tensor | Array,
    letterbox: Letterboxes = None,
    *,
    confidence: float = 0.25,
    iou: float = 0.45,
    max_detections: int = 300,
    head: str | None = None,
    classes: int | None = None,
) -> list[list[Segment]]:
    """`decode` for a segmentation model, from its two outputs. Each mask has the size of its picture."""
    table, stored = _as_floats(output), _as_floats(prototypes, "prototypes")
    if len(stored.shape) != 4 or stored.shape[:1] != table.shape[:1] or 0 in stored.shape[1:]:
        raise InvalidValueError(
            f"expected an output of 3 dimensions and prototypes of 4, for as many images, "
            f"got {table.shape} and {stored.shape}"
        )
    source = Prototypes(stored, _one_for_each(letterbox, stored.shape[0]) or [None] * stored.shape[0])
    remedy = "pass the segmentation model's own head= and classes="
    request = _request(table, letterbox, head, classes, source.count, confidence, remedy)
    return [
        [Segment(*each, source.mask(index, its, each[0])) for each, its in zip(image.fields, image.extras, strict=True)]
        for index, image in enumerate(_decode([table], request, iou, max_detections))
    ]


def evident_head(output: Output | Sequence[Output]) -> str | None:
    """`"yolox"` or `"detr"` if the output can have no other head, whatever recipe its picture had."""
    outputs = [_as_floats(each) for each in _listed(output)]
    if len(outputs) == 1:
        return "yolox" if is_raw_yolox(outputs[0]) else None
    logits, _ = logits_and_boxes([each.device.host(each) for each in outputs])
    return "detr" if has_no_object_class(logits) else None


def _listed(output: Output | Sequence[Output] | Mapping[str, Output]) -> list[Output]:
    """A model's outputs, without those that lie beside DETR's two."""
    if isinstance(output, Mapping):
        outputs, by_name = list(output.values()), output
    else:
        outputs = list(output) if isinstance(output, list | tuple) else [cast(Output, output)]
        by_name = {each.name: each for each in outputs if isinstance(each, Tensor)}
    if not outputs:
        raise InvalidValueError(f"expected a model's output or a list of them, got {output!r}")
    return [by_name[name] for name in _DETR_OUTPUTS] if all(name in by_name for name in _DETR_OUTPUTS) else outputs


def _request(
    output: Node,
    letterbox: Letterboxes,
    head: str | None,
    classes: int | None,
    extras: int,
    confidence: float,
    remedy: str,
) -> Request:
    if head is not None and head not in HEADS:
        raise InvalidValueError(f"expected one of the heads {', '.join(map(repr, HEADS))}, got {head!r}")
    letterboxes = _one_for_each(letterbox, output.shape[0]) if len(output.shape) == 3 else None
    if head is None and letterboxes and letterboxes[0].recipe in HEADS:
        head = letterboxes[0].recipe
    if extras and head in DETR_HEADS:
        raise InvalidValueError(f"expected a YOLO head for poses or masks, got {head!r}")
    count = None if classes is None else checked_count("classes", classes)
    confidence = checked_fraction("confidence", confidence)
    return Request("v8" if head == "v11" else head, count, extras, confidence, letterboxes, remedy)


def _decode(outputs: Sequence[Node], request: Request, iou: float, limit: int) -> list[_Objects]:
    iou, limit = checked_fraction("iou", iou), checked_count("max_detections", limit)
    with np.errstate(all="ignore"):
        if request.head in DETR_HEADS:
            found = detr_candidates([each.device.host(each).astype(np.float32) for each in outputs], request)
        elif len(outputs) == 1:
            found = yolo_candidates(outputs[0], request)
        else:
            raise InvalidValueError(
                f"expected one output for a YOLO head, got the shapes {[each.shape for each in outputs]}: for logits "
                "and boxes pass head='detr' or head='rtdetr', and the same as the recipe of preprocess"
            )
        letterboxes: Sequence[Letterbox | None] = request.letterboxes or [None] * outputs[0].shape[0]
        if found is None or not found.scores.size:
            return [_Objects(each, [], np.empty((0, request.extras))) for each in letterboxes]
        starts = found.images.searchsorted(np.arange(len(letterboxes) + 1)).tolist()
        return [_kept(found, slice(*starts[at : at + 2]), each, iou, limit) for at, each in enumerate(letterboxes)]


def _as_floats(output: Tensor | Array, name: str = "output") -> Node:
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
        raise InvalidTypeError(f"expected a tensor or an array as the {name}, got {type(output).__name__}")
    if KINDS[node.dtype] != "f":
        raise InvalidTypeError(f"expected a float or quantised {name}, got {node.dtype} without quant_params")
    return node


def _one_for_each(letterbox: Letterboxes, images: int) -> Sequence[Letterbox] | None:
    if letterbox is None:
        return None
    if isinstance(letterbox, Letterbox):
        return [letterbox] * images
    if not isinstance(letterbox, Sequence) or not all(isinstance(each, Letterbox) for each in letterbox):
        raise InvalidTypeError(f"expected the Letterbox or the list that preprocess gave, got {letterbox!r}")
    if len(letterbox) != images:
        raise InvalidValueError(f"expected a letterbox for each of {images} images, got {len(letterbox)}")
    return letterbox


def _kept(found: Candidates, image: slice, letterbox: Letterbox | None, iou: float, limit: int) -> _Objects:
    order = image.start + (-found.scores[image]).argsort(kind="stable")
    corners = found.corners.take(order, axis=1)
    if not (is_finite := np.isfinite(corners)).all():
        usable = is_finite.all(axis=0)
        corners, order = corners[:, usable], order[usable]
    if found.needs_nms:
        places = np.array(survivors(corners, found.class_ids[order], iou, limit), np.intp)
    else:
        places = np.arange(min(limit, len(order)))
    kept, boxes = order[places], to_picture(corners.T[places].reshape(-1, 2, 2), letterbox).reshape(-1, 4)
    fields = zip(map(tuple, boxes.tolist()), found.scores[kept].tolist(), found.class_ids[kept].tolist(), strict=True)
    return _Objects(letterbox, list(fields), found.extras[kept])
