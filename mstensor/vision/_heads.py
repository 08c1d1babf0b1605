"""How a detector lays out its output, and the boxes in it that score well enough."""

from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape

MAX_CANDIDATES = 30_000
_FEWEST_BOXES_TO_TELL = 100


class Head(NamedTuple):
    """v5 has a row for each box, with an objectness after the four coordinates. v8 has a column, and none."""

    is_v5: bool
    boxes: int
    classes: int


class Candidates(NamedTuple):
    """One image's boxes, best first."""

    centres_and_sides: Array  # Four rows: cx, cy, w and h.
    scores: Array
    class_ids: Array


def head_of(shape: Shape, name: str | None) -> Head:
    """The head called `name`, or else the one that `shape` can only mean."""
    if name not in (None, "v5", "v8", "v11"):
        raise InvalidValueError(f"expected the head 'v5', 'v8' or 'v11', got {name!r}")
    forms = {"v5": "(images, boxes, 5 + classes) for v5", "v8": "(images, 4 + classes, boxes) for v8 and v11"}
    names = list(forms) if name is None else ["v5" if name == "v5" else "v8"]
    readings = []
    if len(shape) == 3:
        heads = {"v5": Head(True, shape[1], shape[2] - 5), "v8": Head(False, shape[2], shape[1] - 4)}
        readings = [heads[each] for each in names if heads[each].classes > 0]
    if not readings:
        raise InvalidValueError(f"expected the shape {' or '.join(forms[each] for each in names)}, got {shape}")
    likeliest = max(readings, key=lambda head: head.boxes)
    if len(readings) > 1 and likeliest.boxes < max(2 * min(shape[1:]), _FEWEST_BOXES_TO_TELL):
        raise InvalidValueError(f"expected head='v5' or head='v8' for the shape {shape}, which could be either")
    return likeliest


def best_first(scores: Array, confidence: float) -> Array:
    """The positions of the scores above `confidence`, up to the limit. Equal scores keep their order."""
    passed = (scores > confidence).nonzero()[0]
    return passed[(-scores[passed]).argsort(kind="stable")[:MAX_CANDIDATES]]


def host_candidates(output: Array, head: Head, confidence: float) -> Candidates:
    """Score one image on the host."""
    if not head.is_v5:
        scores = output[4:].max(axis=0).astype(np.float32, copy=False)
        chosen = best_first(scores, confidence)
        columns = output.take(chosen, axis=1).astype(np.float32, copy=False)
        return Candidates(columns[:4], scores[chosen], columns[4:].argmax(axis=0))
    # No class score is above 1, so the objectness alone rules out most rows. Copied, it compares faster.
    likely = (output[:, 4].astype(np.float32) > confidence).nonzero()[0]
    rows = output.take(likely, axis=0).astype(np.float32, copy=False)
    class_ids = rows[:, 5:].argmax(axis=1)
    scores = rows[:, 4] * rows[np.arange(len(rows)), class_ids + 5]
    chosen = best_first(scores, confidence)
    return Candidates(rows[:, :4].T.take(chosen, axis=1), scores[chosen], class_ids[chosen])
