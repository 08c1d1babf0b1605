"""From a detector's output to boxes, poses and masks."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import KINDS, Array, float32, float64, from_numpy
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import as_integers
from mstensor._functions.quantization import dequantize
from mstensor._ir.node import Node, leaf
from mstensor._tensor.tensor import Tensor
from mstensor.vision._heads import Scored, Wanted, scored
from mstensor.vision._letterbox import Letterbox, to_picture
from mstensor.vision._masks import Prototypes
from mstensor.vision._results import Box, Detection, Pose, Segment  # Released pickles name `Detection` here.
from mstensor.vision._suppression import checked_count, checked_fraction, survivors

Letterboxes: TypeAlias = Letterbox | Sequence[Letterbox] | None

MAX_CANDIDATES = 30_000
_HEADS = {None: None, "v5": "v5", "v8": "v8", "v11": "v8", "end2end": "end2end"}


class _Kept(NamedTuple):
    """One image's objects, best first. Their extras are still as the model gave them."""

    letterbox: Letterbox | None
    fields: list[tuple[Box, float, int]]
    extras: Array


def decode(
    output: Tensor | Array,
    letterbox: Letterboxes = None,
    *,
    confidence: float = 0.25,
    iou: float = 0.45,
    max_detections: int = 300,
    head: str | None = None,
    classes: int | None = None,
) -> list[list[Detection]]:
    """For each image of a YOLO output, its detections, best first.

    With what `preprocess` gave as `letterbox`, boxes are in the picture's pixels, and otherwise in the model's.
    A score must exceed `confidence`. A box goes if a better one of its class overlaps it by more than `iou`.
    `head` is `"v5"`, `"v8"`, `"v11"` or `"end2end"`, and is needed only where neither shape nor values tell.
    `classes` is how many the model knows. An output that does not fit these two is refused.
    """
    remedy = (
        "pass the model's own head= ('v5', 'v8' or 'end2end') and classes=, "
        "or use decode_poses or decode_masks for a model that finds those"
    )
    images = _decode(output, letterbox, confidence, iou, max_detections, _wanted(head, classes, 0, remedy))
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
    wanted, poses = _wanted(head, classes, count * numbers, remedy), []
    for image in _decode(output, letterbox, confidence, iou, max_detections, wanted):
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
    source = Prototypes(stored, _one_for_each(letterbox, stored.shape[0]))
    wanted = _wanted(head, classes, source.count, "pass the segmentation model's own head= and classes=")
    return [
        [Segment(*each, source.mask(index, its, each[0])) for each, its in zip(image.fields, image.extras, strict=True)]
        for index, image in enumerate(_decode(table, letterbox, confidence, iou, max_detections, wanted))
    ]


def _wanted(head: str | None, classes: int | None, extras: int, remedy: str) -> Wanted:
    if not isinstance(head, str | None) or head not in _HEADS:
        raise InvalidValueError(f"expected the head 'v5', 'v8', 'v11' or 'end2end', got {head!r}")
    return Wanted(_HEADS[head], None if classes is None else checked_count("classes", classes), extras, remedy)


def _decode(
    output: Tensor | Array | Node, letterbox: Letterboxes, confidence: float, iou: float, limit: int, wanted: Wanted
) -> list[_Kept]:
    confidence, iou = checked_fraction("confidence", confidence), checked_fraction("iou", iou)
    limit = checked_count("max_detections", limit)
    node = output if isinstance(output, Node) else _as_floats(output)
    with np.errstate(all="ignore"):
        found = scored(node, wanted, confidence)
        letterboxes = _one_for_each(letterbox, node.shape[0])
        if found is None or not found.scores.size:
            return [_Kept(each, [], np.empty((0, wanted.extras))) for each in letterboxes]
        if letterbox is not None and (largest := np.abs(found.coordinates).max()) < 2:
            raise InvalidValueError(
                f"expected coordinates in the input's pixels, got none above {largest:.4g}: "
                "if they are fractions, multiply them by the input's width and height"
            )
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


def _one_for_each(letterbox: Letterboxes, images: int) -> Sequence[Letterbox | None]:
    if letterbox is None or isinstance(letterbox, Letterbox):
        return [letterbox] * images
    if not isinstance(letterbox, Sequence) or not all(isinstance(each, Letterbox) for each in letterbox):
        raise InvalidTypeError(f"expected the Letterbox or the list that preprocess gave, got {letterbox!r}")
    if len(letterbox) != images:
        raise InvalidValueError(f"expected a letterbox for each of {images} images, got {len(letterbox)}")
    return letterbox


def _kept(found: Scored, image: slice, letterbox: Letterbox | None, iou: float, limit: int) -> _Kept:
    order = image.start + (-found.scores[image]).argsort(kind="stable")[:MAX_CANDIDATES]
    corners = found.coordinates.T.take(order, axis=1)
    if found.head != "end2end":
        centres, halves = corners[:2], corners[2:] / 2
        corners = np.concatenate([centres - halves, centres + halves])
    if not (is_finite := np.isfinite(corners)).all():
        usable = is_finite.all(axis=0)
        corners, order = corners[:, usable], order[usable]
    if found.head == "end2end":
        places = np.arange(min(limit, len(order)))
    else:
        places = np.array(survivors(corners, found.class_ids[order], iou, limit), np.intp)
    kept, boxes = order[places], to_picture(corners.T[places].reshape(-1, 2, 2), letterbox).reshape(-1, 4)
    fields = zip(map(tuple, boxes.tolist()), found.scores[kept].tolist(), found.class_ids[kept].tolist(), strict=True)
    return _Kept(letterbox, list(fields), found.extras[kept])
