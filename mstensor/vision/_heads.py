"""Which head an output has, by its shape and its values, and the boxes in it that score well enough."""

from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._ir.node import Node
from mstensor.vision import _evidence as evidence
from mstensor.vision._suppression import inverted
from mstensor.vision._table import Rows, Table

_FORMS = {
    "v5": "(images, boxes, 5 + classes{}) for v5",
    "v8": "(images, 4 + classes{}, boxes) for v8 and v11",
    "end2end": "(images, boxes, 6{}) for end2end",
}
_FEWEST_BOXES_TO_TELL = 100
_SLACK = 0.05  # Quantisation moves a score a little past its range.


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
    refusals, nothing = [], None
    for table, heads in readings:
        try:
            head, rows = _identified(table, heads, wanted, confidence)
            found = _passed(table, head, rows, wanted, confidence)
        except InvalidValueError as refusal:
            refusals.append(refusal)
            continue
        # Read the wrong way round, an output has scores out of range or none at all.
        if found.scores.size or _is_usual(table, heads) or evidence.is_grid(table.boxes):
            return found
        nothing = found
    if nothing is None:
        raise refusals[0]
    return nothing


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
    """The one of `heads` that the layout means and the values allow, and the rows that may pass under it."""

    def rows_for(head: str) -> Rows:
        threshold = confidence if wanted.head else min(confidence, evidence.SURE)
        return table.rows_above(threshold, table.width - 4 if head == "v8" else 1)

    if wanted.head or heads == ["end2end"] or table.width == 5:
        return heads[0], rows_for(heads[0])
    if table.in_columns:
        if evidence.has_objectness(rows := rows_for("v8"), table.boxes):
            raise _ambiguous(table, "head='v8', or head='v5' if its fifth row is an objectness")
        return "v8", rows
    rows = rows_for("v5")
    if "end2end" in heads:
        if (verdict := evidence.is_end_to_end(rows, table.boxes, confidence, "v5" in heads)) is None:
            raise _ambiguous(table, "head='end2end', head='v5' for one class or head='v8' for two")
        if verdict:
            return "end2end", rows
    if evidence.has_loud_background(rows):
        if "v5" in heads:
            return "v5", rows
    elif "v5" in heads:
        # Only the reading as v8 goes through the whole output, so it comes last.
        is_plain = not _has_most_boxes(table) or evidence.has_only_pairs(rows, table.boxes)
        if is_plain or not evidence.has_lone_scores(rows_for("v8"), table.boxes, confidence):
            return "v5", rows
    elif "v8" in heads and not evidence.has_objectness(rows := rows_for("v8"), table.boxes):
        return "v8", rows  # The number of classes has told.
    count = f"the right number of classes (not {wanted.classes}), or " if wanted.classes else ""
    raise _ambiguous(table, f"{count}head='v8' for a transposed v8, or head='v5' if its fifth field is an objectness")


def _ambiguous(table: Table, choice: str) -> InvalidValueError:
    return InvalidValueError(f"expected {choice}, since the values of the output {table.shape} leave it open")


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
        if inverted(coordinates) > 0.5:
            raise _misfit(table, head, "the corners x1, y1, x2, y2", "boxes that end before they start", wanted)
    elif passed.size and evidence.has_cell_offsets(rows, table.boxes):
        remedy = "export the model with its boxes decoded, as YOLOX's decode_in_inference does"
        raise _misfit(table, head, "coordinates in pixels", "none above 10", wanted._replace(remedy=remedy))
    images = rows.numbers[passed] // table.boxes
    return Scored(head, images, coordinates, scores[passed], class_ids.astype(np.intp), rows.extras[passed])


def _misfit(table: Table, head: str, expected: str, got: str, wanted: Wanted) -> InvalidValueError:
    return InvalidValueError(
        f"expected {expected} in the output {table.shape} as head={head!r}, got {got}: {wanted.remedy}"
    )
