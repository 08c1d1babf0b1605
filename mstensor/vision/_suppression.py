"""Greedy non-maximum suppression, within each class."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._functions.quantization import dequantize

_MOST_BOXES = 100_000

# A NumPy call for each box would cost more than the arithmetic, and all pairs at once more still. So boxes go in
# blocks, where the rivals of one box are the bits of one word.
_BLOCK = 64
_BITS = np.uint64(1) << np.arange(_BLOCK, dtype=np.uint64)
# Winners strike out this many later boxes at a time, so that reaching the limit early spares the rest.
_LOOKAHEAD = 512
_MOST_RIVALS = 256  # At once, so that their overlaps stay in the cache.


def nms(
    boxes: Any, scores: Any, iou: float = 0.45, *, class_ids: Any = None, max_detections: int | None = None
) -> Array:
    """The indices of the boxes that no better survivor overlaps by more than `iou`, best first.

    `boxes` has a row of x1, y1, x2, y2 for each score. With `class_ids`, only boxes of one class are rivals. Each is a
    tensor, an array or a list. A box with a NaN or an infinite corner, or a NaN score, is left out.
    """
    iou = checked_fraction("iou", iou)
    limit = _MOST_BOXES if max_detections is None else checked_count("max_detections", max_detections)
    corners, merits = _numbers("boxes", boxes), _numbers("scores", scores)
    classes = np.zeros_like(merits) if class_ids is None else _numbers("class_ids", class_ids)
    if (
        merits.ndim != 1
        or classes.shape != merits.shape
        or (corners.shape != (len(merits), 4) and corners.size + merits.size)
    ):
        shapes = ", ".join(str(each.shape) for each in (corners, merits, classes)[: 2 if class_ids is None else 3])
        raise InvalidValueError(f"expected boxes of shape (n, 4), and scores and class_ids of shape (n,), got {shapes}")
    if len(merits) > _MOST_BOXES:
        raise InvalidValueError(
            f"expected at most {_MOST_BOXES:,} boxes, got {len(merits):,}: drop the low scores first"
        )
    corners = corners.reshape(-1, 4)
    usable = (np.isfinite(corners).all(axis=1) & ~np.isnan(merits)).nonzero()[0]
    if inverted(corners[usable]) > 0.5:
        raise InvalidValueError(
            "expected the corners x1, y1, x2, y2, got boxes that end before they start: "
            "if the last two are a width and a height, add x1 and y1 to them"
        )
    order = usable[(-merits[usable]).argsort(kind="stable")]
    with np.errstate(all="ignore"):
        return order[survivors(corners[order].T, np.unique(classes[order], return_inverse=True)[1], iou, limit)]


def corners_of(boxes: Array) -> Array:
    """The rows x1, y1, x2 and y2, for boxes that each have a row of cx, cy, w, h."""
    centres, halves = boxes.T[:2], boxes.T[2:] / 2
    return np.concatenate([centres - halves, centres + halves])


def inverted(corners: Array) -> float:
    """The share of boxes that end before they start."""
    return int((corners[:, 2:] < corners[:, :2]).any(axis=1).sum()) / max(1, len(corners))


def checked_fraction(name: str, value: float) -> float:
    if not isinstance(value, float | Real) or not 0 <= value <= 1:
        raise InvalidValueError(f"expected {name} from 0 to 1, got {value!r}")
    return float(value)


def checked_count(name: str, value: int) -> int:
    if not isinstance(value, int | Integral) or value < 1:
        raise InvalidValueError(f"expected {name} to be an integer of 1 or more, got {value!r}")
    return int(value)


def _numbers(name: str, values: Any) -> Array:
    if getattr(values, "quant_params", None):
        values = dequantize(values)
    try:
        return np.asarray(values, np.float64)
    except MSTensorError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidTypeError(f"expected an array of numbers as {name}, got: {error}") from None


def survivors(corners: Array, class_ids: Array, iou: float, limit: int) -> list[int]:
    """The positions of up to `limit` boxes that no better survivor of their class overlaps by more than `iou`.

    `corners` has the rows x1, y1, x2 and y2, with the best box first.
    """
    sides = corners[2:] - corners[:2]
    boxes = np.concatenate([corners, sides[:1] * sides[1:], class_ids[None]], dtype=corners.dtype)
    # The best of each class is sure to survive, and striking out its rivals takes one comparison for each box.
    positions = np.arange(len(class_ids))
    best_of_class = np.empty(class_ids.max(initial=0) + 1, np.intp)
    best_of_class[class_ids[::-1]] = positions[::-1]
    leaders = best_of_class[class_ids]
    is_leader = leaders == positions
    others = positions[~(is_leader | _overlaps(boxes.take(leaders, axis=1), boxes, iou))]
    return sorted(positions[is_leader].tolist() + _in_blocks(boxes, others, iou, limit))[:limit]


def _in_blocks(boxes: Array, positions: Array, iou: float, limit: int) -> list[int]:
    kept: list[int] = []
    for start in range(0, len(positions), _LOOKAHEAD):
        waiting, winners = positions[start : start + _LOOKAHEAD], kept
        while (waiting := _unbeaten(boxes, winners, waiting, iou)).size:
            winners = _greedy(boxes, waiting[:_BLOCK], iou)
            kept += winners
            if len(kept) >= limit:
                return kept
            waiting = waiting[_BLOCK:]
    return kept


def _unbeaten(boxes: Array, winners: list[int], waiting: Array, iou: float) -> Array:
    for start in range(0, len(winners), _MOST_RIVALS):
        if waiting.size:
            rivals = boxes.take(winners[start : start + _MOST_RIVALS], axis=1)
            waiting = waiting[~_overlaps(rivals[:, :, None], boxes.take(waiting, axis=1)[:, None], iou).any(axis=0)]
    return waiting


def _greedy(boxes: Array, block: Array, iou: float) -> list[int]:
    chosen = boxes.take(block, axis=1)
    rivals = (_overlaps(chosen[:, :, None], chosen[:, None], iou) @ _BITS[: block.size]).tolist()
    winners, positions, left = [], block.tolist(), (1 << block.size) - 1
    while left:
        best = left & -left
        bit = best.bit_length() - 1
        winners.append(positions[bit])
        left &= ~(rivals[bit] | best)
    return winners


def _overlaps(a: Array, b: Array, iou: float) -> Array:
    """Whether the boxes of `a` and of `b`, which broadcast, are of one class and overlap by more than `iou`."""
    sides = np.minimum(a[2:4], b[2:4])
    sides -= np.maximum(a[:2], b[:2])
    np.maximum(sides, 0, out=sides)
    shared = sides[0] * sides[1]
    overlapping: Array = (shared / (a[4] + b[4] - shared) > iou) & (a[5] == b[5])
    return overlapping
