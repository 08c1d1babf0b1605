"""Which head an output has, by its shape and its values, and the boxes in it that score well enough."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._ir.node import Node
from mstensor.vision._table import Rows, Table

_FORMS = {
    "v5": "(images, boxes, 5 + classes{}) for v5",
    "v8": "(images, 4 + classes{}, boxes) for v8 and v11",
    "end2end": "(images, boxes, 6{}) for end2end",
}
_FEWEST_BOXES_TO_TELL = 100
_MOST_SELECTED = 1000  # More than an end-to-end export is set to keep.
_SLACK = 0.05  # Quantisation moves a score a little past its range.
_SURE = 0.25  # A score that marks an object, when the values must tell the head.
_FAINT = 0.1  # Of the best score, what a class that was not meant may get.
# For each cell of its coarsest grid, a head of three grids has 1 + 4 + 16 boxes, and one of four has 85.
_BOXES_PER_CELL = (21, 85)
_ANCHORS = 3  # v5 has this many times as many.


class Wanted(NamedTuple):
    """What the caller knows of an output. `remedy` says what else to try where the values do not fit."""

    head: str | None
    classes: int | None
    extras: int
    remedy: str


class Scored(NamedTuple):
    """A batch's boxes that passed, in their order."""

    head: str
    images: Array
    coordinates: Array  # x1, y1, x2, y2 from end2end, and otherwise cx, cy, w, h.
    scores: Array
    class_ids: Array
    extras: Array


def scored(output: Node, wanted: Wanted, confidence: float) -> Scored | None:
    """The boxes above `confidence`, or None if the output has no boxes at all."""
    readings = _readings(output, wanted)
    if not output.size:
        return None
    refusals = []
    for table, heads in readings:
        try:
            head, rows = _identified(table, heads, wanted, confidence)
            return _passed(table, head, rows, wanted, confidence)
        except InvalidValueError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _readings(output: Node, wanted: Wanted) -> list[tuple[Table, list[str]]]:
    """Each way round that the output may lie, likeliest first, with the heads that its shape allows."""
    shape, named = output.shape, wanted.head
    tables = [Table(output, in_columns, wanted.extras) for in_columns in (True, False)] if len(shape) == 3 else []
    readings = [
        (table, heads)
        for table in tables
        if (heads := [each for each in ([named] if named else _FORMS) if _fits(table, each, wanted)])
        and (_is_usual(table, heads) or _has_most_boxes(table))
    ]
    if not readings:
        raise _wrong_shape(shape, wanted)
    readings.sort(key=lambda reading: (not _has_most_boxes(reading[0]), not _is_usual(*reading)))
    if named or len(readings) == 1:
        return readings
    if not _has_most_boxes(readings[0][0]):
        raise InvalidValueError(
            f"expected head='v5', head='v8' or head='end2end' for the shape {shape}, which could be any of them"
        )
    return readings[:1]


def _fits(table: Table, head: str, wanted: Wanted) -> bool:
    if head == "end2end":
        return table.width == 6 and not table.in_columns
    if head == "v5" and table.in_columns and not wanted.head:
        return False
    classes = table.width - (5 if head == "v5" else 4)
    return classes > 0 and wanted.classes in (None, classes)


def _is_usual(table: Table, heads: list[str]) -> bool:
    return any((head == "v8") == table.in_columns for head in heads)


def _has_most_boxes(table: Table) -> bool:
    return table.boxes >= max(2 * min(table.shape[1:]), _FEWEST_BOXES_TO_TELL)


def _wrong_shape(shape: Shape, wanted: Wanted) -> InvalidValueError:
    extras = f" + {wanted.extras}" if wanted.extras else ""
    forms = " or ".join(form.format(extras) for head, form in _FORMS.items() if wanted.head in (None, head))
    count = "" if wanted.classes is None else f" with {wanted.classes} classes"
    return InvalidValueError(f"expected the shape {forms}{count}, got {shape}: {wanted.remedy}")


def _identified(table: Table, heads: list[str], wanted: Wanted, confidence: float) -> tuple[str, Rows]:
    """The one of `heads` that the values show, and the rows that may pass under it."""
    threshold = confidence if wanted.head else min(confidence, _SURE)

    def rows_for(head: str) -> Rows:
        return table.rows_above(threshold, table.width - 4 if head == "v8" else 1)

    if wanted.head or heads == ["end2end"] or table.width == 5:
        return heads[0], rows_for(heads[0])
    if table.in_columns:
        if _is_transposed_v5(table, rows := rows_for("v8")):
            raise _ambiguous(table, "head='v8', or head='v5' if its fifth row is an objectness")
        return "v8", rows
    rows = rows_for("v5")
    if "end2end" in heads and _is_end_to_end(table, rows):
        return "end2end", rows
    if _shows_objectness(table, rows):
        if "v5" in heads:
            return "v5", rows
    else:
        v8_rows, sure = rows_for("v8"), max(threshold, 0.1)
        is_plain = _has_lone_scores(v8_rows, sure, _FAINT)
        if "v8" in heads and ("v5" not in heads or (is_plain and _is_anchor_free(table.boxes))):
            return "v8", v8_rows
        could_be_v8 = _has_lone_scores(v8_rows, sure, 1) if _is_anchor_free(table.boxes) else is_plain
        if "v5" in heads and not could_be_v8:
            return "v5", rows
    count = f"the right number of classes (not {wanted.classes}), or " if wanted.classes else ""
    raise _ambiguous(table, f"{count}head='v5' if its fifth field is an objectness, or else head='v8'")


def _ambiguous(table: Table, choice: str) -> InvalidValueError:
    return InvalidValueError(f"expected {choice}, since the values of the output {table.shape} leave it open")


def _is_anchor_free(boxes: int) -> bool:
    """Whether some input gives this many boxes at one a cell, and none at three."""
    counts = [boxes // per_cell for per_cell in _BOXES_PER_CELL if boxes % per_cell == 0]
    return bool(counts) and all(cells % _ANCHORS for cells in counts)


def _is_end_to_end(table: Table, rows: Rows) -> bool:
    """Whether the sixth field is a class's number, and the coordinates are corners."""
    class_ids = rows.best[rows.first > 0]
    if not class_ids.size or (class_ids != class_ids.round()).any():
        return False
    if class_ids.max() > 1:
        return True
    could_be_grids = table.boxes % _BOXES_PER_CELL[0] == 0
    if (could_be_grids and table.boxes > _MOST_SELECTED) or _inverted(rows.coordinates[rows.first > 0]) > 0.1:
        return False
    if class_ids.min() == 0 and not could_be_grids:
        return True
    if class_ids.min() == 1 and table.boxes < _FEWEST_BOXES_TO_TELL:  # Fewer than exports keep.
        return False
    raise _ambiguous(table, "head='end2end', head='v5' for one class or head='v8' for two")


def _inverted(corners: Array) -> float:
    """The share of boxes that end before they start."""
    return float((corners[:, 2:] < corners[:, :2]).any(axis=1).mean())


def _shows_objectness(table: Table, rows: Rows) -> bool:
    """Under an objectness an object has two high scores, and the background has no low class scores to learn."""
    is_object = rows.first > _SURE
    has_pairs = 2 * np.count_nonzero(rows.best[is_object] > _SURE) > np.count_nonzero(is_object)
    if has_pairs and not _is_anchor_free(table.boxes):
        return True
    return _has_loud_background(rows) or bool(np.median(rows.first[rows.samples]) > _SURE)


def _has_loud_background(rows: Rows) -> bool:
    return bool(np.median(rows.best[rows.samples]) > max(0.01, 20 * np.median(rows.first[rows.samples])))


def _has_lone_scores(rows: Rows, sure: float, share: float) -> bool:
    """Whether most objects have one score above `sure`, beside which the other is at most `share` of it."""
    higher, lower = np.maximum(rows.first, rows.best), np.minimum(rows.first, rows.best)
    is_alone = (higher > sure) & (lower <= np.minimum(sure, share * higher))
    return bool(is_alone.sum() > (lower > sure).sum())


def _is_transposed_v5(table: Table, rows: Rows) -> bool:
    cells, rest = divmod(table.boxes, _ANCHORS * _BOXES_PER_CELL[0])
    if rest:
        return False
    # Two labels for every object of the first class could be v8's too, so that counts only for a square v5 input.
    paired = rows.best[rows.first > 0.5] > 0.5
    is_suspect = isqrt(cells) ** 2 == cells and paired.size and np.median(rows.first[rows.samples]) < _FAINT
    return _has_loud_background(rows) or bool(is_suspect and paired.all())


def _passed(table: Table, head: str, rows: Rows, wanted: Wanted, confidence: float) -> Scored:
    if head == "end2end":
        scores, class_ids = rows.first, rows.best
        low, high = 0.0, np.fmax.reduce(scores)  # Unused rows may be filled with anything below.
    else:
        low, high = min(np.fmin.reduce(rows.first), rows.lowest), np.fmax.reduce(np.fmax(rows.first, rows.best))
        if head == "v5":
            scores, class_ids = rows.first * rows.best, rows.best_at
        else:
            scores, class_ids = np.maximum(rows.first, rows.best), (rows.best_at + 1) * (rows.best > rows.first)
    if low < -_SLACK or high > 1 + _SLACK:
        raise _misfit(table, head, "scores from 0 to 1", f"{low if low < -_SLACK else high:.4g}", wanted)
    passed = (scores > confidence).nonzero()[0]
    coordinates, class_ids = rows.coordinates.take(passed, axis=0), class_ids[passed]
    if head == "end2end" and passed.size:
        last = (wanted.classes or 1 << 24) - 1
        if (wrong := class_ids[class_ids != class_ids.round().clip(0, last)]).size:
            numbers = f"classes from 0 to {last}" if wanted.classes else "whole numbers as classes"
            raise _misfit(table, head, numbers, f"{wrong[0]:.4g}", wanted)
        if _inverted(coordinates) > 0.5:
            raise _misfit(table, head, "the corners x1, y1, x2, y2", "boxes that end before they start", wanted)
    images = rows.numbers[passed] // table.boxes
    return Scored(head, images, coordinates, scores[passed], class_ids.astype(np.intp), rows.extras[passed])


def _misfit(table: Table, head: str, expected: str, got: str, wanted: Wanted) -> InvalidValueError:
    return InvalidValueError(
        f"expected {expected} in the output {table.shape} as head={head!r}, got {got}: {wanted.remedy}"
    )
