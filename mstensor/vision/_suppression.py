"""Greedy non-maximum suppression, within each class."""

import numpy as np

from mstensor._base.dtypes import Array

# A NumPy call for each box would cost more than the arithmetic, and all pairs at once more still. So boxes go in
# blocks, where the rivals of one box are the bits of one word.
_BLOCK = 64
_BITS = np.uint64(1) << np.arange(_BLOCK, dtype=np.uint64)
# Winners strike out this many later boxes at a time, so that reaching the limit early spares the rest.
_LOOKAHEAD = 512


def survivors(corners: Array, class_ids: Array, iou: float, limit: int) -> list[int]:
    """The positions of up to `limit` boxes that no better survivor of their class overlaps by more than `iou`.

    `corners` has the rows x1, y1, x2 and y2, with the best box first.
    """
    sides = corners[2:] - corners[:2]
    boxes = np.concatenate([corners, sides[:1] * sides[1:], class_ids[None]], dtype=np.float32)
    kept: list[int] = []
    for start in range(0, len(class_ids), _LOOKAHEAD):
        waiting = np.arange(start, min(start + _LOOKAHEAD, len(class_ids)))
        winners = kept
        while (waiting := _unbeaten(boxes, winners, waiting, iou)).size:
            winners = _greedy(boxes, waiting[:_BLOCK], iou)
            kept += winners
            if len(kept) >= limit:
                return kept[:limit]
            waiting = waiting[_BLOCK:]
    return kept


def _unbeaten(boxes: Array, winners: list[int], waiting: Array, iou: float) -> Array:
    if not winners or not waiting.size:
        return waiting
    beaten = _overlaps(boxes.take(winners, axis=1), boxes.take(waiting, axis=1), iou).any(axis=0)
    return waiting[~beaten]


def _greedy(boxes: Array, block: Array, iou: float) -> list[int]:
    chosen = boxes.take(block, axis=1)
    rivals = _overlaps(chosen, chosen, iou) @ _BITS[: block.size]
    winners, beaten = [], 0
    for bit, (position, its_rivals) in enumerate(zip(block.tolist(), rivals.tolist(), strict=True)):
        if not beaten >> bit & 1:
            winners.append(position)
            beaten |= its_rivals
    return winners


def _overlaps(a: Array, b: Array, iou: float) -> Array:
    """Whether each box of `a` and each of `b` are of one class and overlap by more than `iou`."""
    a, b = a[:, :, None], b[:, None]
    sides = np.minimum(a[2:4], b[2:4])
    sides -= np.maximum(a[:2], b[:2])
    np.maximum(sides, 0, out=sides)
    shared = sides[0] * sides[1]
    overlapping: Array = (shared / (a[4] + b[4] - shared) > iou) & (a[5] == b[5])
    return overlapping
