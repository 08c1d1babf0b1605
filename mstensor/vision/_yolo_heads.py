"""Reads the heads of the YOLO family: finds which one an output has, and the boxes in it that score well enough."""

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape
from mstensor._ir.node import Node
from mstensor.vision import _head_checks as checks
from mstensor.vision._grids import is_anchor_free, is_grid, offsets_to_pixels
from mstensor.vision._request import Candidates, Request
from mstensor.vision._suppression import corners_of, inverted
from mstensor.vision._table import FIRST_SCORE, Rows, Table

_SHAPES = {
    "v5": "(images, boxes, 5 + classes{}) for v5",
    "v8": "(images, 4 + classes{}, boxes) for v8 and v11",
    "end2end": "(images, boxes, 6{}) for end2end",
    "yolox": "(images, boxes, 5 + classes{}) for yolox",
}
_TOLD_BY_LAYOUT = ("v5", "v8", "end2end")
_WITH_OBJECTNESS = ("v5", "yolox")
_FEWEST_BOXES_TO_TELL = 100
SCORE_SLACK = 0.05  # Quantisation moves a score a little past its range.


def yolo_candidates(output: Node, request: Request) -> Candidates | None:
    """The boxes above the confidence, or None if the output has no boxes at all."""
    readings = _readings(output, request)
    if not output.size:
        return None
    refusals, nothing = [], None
    for table, heads in readings:
        try:
            head, rows = _identified(table, heads, request)
            found = _passed(table, head, rows, request)
        except InvalidValueError as refusal:
            refusals.append(refusal)
            continue
        # Read the wrong way round, an output has scores out of range or none at all.
        if found.scores.size or _is_usual(table, heads) or is_grid(table.boxes):
            return found
        nothing = found
    if nothing is None:
        raise refusals[0]
    return nothing


def is_raw_yolox(output: Node) -> bool:
    """Whether an output has the offsets and logarithms that YOLOX gives unless it is exported to decode them."""
    if len(output.shape) != 3 or min(output.shape[1:]) < 6:
        return False
    table = Table(output, output.shape[2] > output.shape[1], 0)
    return checks.has_cell_offsets(table.rows_above(1, 1), table.boxes)


def _readings(output: Node, request: Request) -> list[tuple[Table, list[str]]]:
    """Each way round that the output may lie, likeliest first, with the heads that its shape allows."""
    shape, named = output.shape, request.head
    tables = [Table(output, in_columns, request.extras) for in_columns in (True, False)] if len(shape) == 3 else []
    readings = [
        (table, heads)
        for table in tables
        if (heads := [each for each in ([named] if named else _TOLD_BY_LAYOUT) if _fits(table, each, request)])
        and (_is_usual(table, heads) or _has_most_boxes(table))
    ]
    if not readings:
        raise _wrong_shape(shape, request)
    readings.sort(key=lambda reading: (not _has_most_boxes(reading[0]), not _is_usual(*reading)))
    if named or len(readings) == 1:
        return readings
    if not _has_most_boxes(readings[0][0]):
        raise InvalidValueError(
            f"expected head='v5', head='v8', head='end2end' or another for the shape {shape}, which leaves it open"
        )
    return readings[:1]


def _fits(table: Table, head: str, request: Request) -> bool:
    if head == "end2end":
        return table.width == 6 and not table.in_columns
    if head == "v5" and table.in_columns and not request.head:
        return False
    classes = table.width - (5 if head in _WITH_OBJECTNESS else 4)
    return classes > 0 and request.classes in (None, classes)


def _is_usual(table: Table, heads: list[str]) -> bool:
    return any((head == "v8") == table.in_columns for head in heads)


def _has_most_boxes(table: Table) -> bool:
    return table.boxes >= max(2 * min(table.shape[1:]), _FEWEST_BOXES_TO_TELL)


def _wrong_shape(shape: Shape, request: Request) -> InvalidValueError:
    extras = f" + {request.extras}" if request.extras else ""
    forms = " or ".join(_SHAPES[head].format(extras) for head in ([request.head] if request.head else _TOLD_BY_LAYOUT))
    count = "" if request.classes is None else f" with {request.classes} classes"
    return InvalidValueError(f"expected the shape {forms}{count}, got {shape}: {request.remedy}")


def _identified(table: Table, heads: list[str], request: Request) -> tuple[str, Rows]:
    """The one of `heads` that the layout means and the values allow, and the rows that may pass under it."""

    def rows_for(head: str) -> Rows:
        threshold = min(request.confidence, checks.OBJECT_SCORE)
        return table.rows_above(threshold, table.width - FIRST_SCORE if head == "v8" else 1)

    is_told = request.head or heads == ["end2end"] or table.width == 5 or table.in_columns
    rows = rows_for(heads[0] if is_told else "v5")
    _check_coordinates(table, rows, request)
    if is_told:
        return heads[0], rows
    if "end2end" in heads:
        if (verdict := checks.is_end_to_end(rows, table.boxes, request.confidence, "v5" in heads)) is None:
            raise _ambiguous(table, "head='end2end', head='v5' for one class or head='v8' for two")
        if verdict:
            return "end2end", rows
    if "v5" in heads:
        if request.classes is None and checks.could_be_queries(rows, table.boxes):
            raise _ambiguous(table, "head='rtdetr', head='v8' or head='v5'")
        if checks.has_untrained_class_background(rows):
            is_one_class = table.width == 6 and is_anchor_free(table.boxes, request.letterboxes)
            if is_one_class or checks.has_no_objectness(rows):
                raise InvalidValueError(
                    f"expected an objectness and class scores in the output {table.shape}, got fields that could end "
                    f"with an angle or other extras: {request.remedy}. Oriented boxes are not read"
                )
            return "v5", rows
        # Only the reading as v8 goes through the whole output, so it comes last.
        is_plain = not _has_most_boxes(table) or checks.has_paired_scores(rows, table.boxes)
        if is_plain or not checks.has_single_scores(rows_for("v8"), table.boxes, request.confidence):
            return "v5", rows
    elif "v8" in heads and not checks.has_untrained_class_background(rows):
        return "v8", rows_for("v8")  # The number of classes has told.
    count = f"the right number of classes (not {request.classes}), or " if request.classes else ""
    raise _ambiguous(table, f"{count}head='v8' for a transposed v8, or head='v5' if its fifth field is an objectness")


def _check_coordinates(table: Table, rows: Rows, request: Request) -> None:
    """Refuse other units than pixels even where no box passes, since that often comes of the wrong preprocessing."""
    if request.head == "yolox" or checks.has_pixels(rows):
        return
    if checks.has_cell_offsets(rows, table.boxes):
        raise InvalidValueError(
            f"expected coordinates in pixels in the output {table.shape}, got offsets within cells, as YOLOX gives "
            "them: pass recipe='yolox' to preprocess, and head='yolox'"
        )
    _refuse_fractions(table, rows.coordinates, request)


def _refuse_fractions(table: Table, coordinates: Array, request: Request) -> None:
    if request.letterboxes and checks.are_fractions(coordinates):
        raise InvalidValueError(
            f"expected coordinates in the input's pixels in the output {table.shape}, got fractions: for RT-DETR pass "
            "recipe='rtdetr' to preprocess, and head='rtdetr'; otherwise multiply them by the input's sides"
        )


def _ambiguous(table: Table, choice: str) -> InvalidValueError:
    return InvalidValueError(f"expected {choice}, since the values of the output {table.shape} leave it open")


def _passed(table: Table, head: str, rows: Rows, request: Request) -> Candidates:
    if head == "end2end":
        scores, class_ids = rows.first, rows.best
    elif head == "v8":
        scores, class_ids = np.maximum(rows.first, rows.best), (rows.best_at + 1) * (rows.best > rows.first)
    else:
        scores, class_ids = rows.first * rows.best, rows.best_at
    _check_scores(table, head, rows, scores, request)
    passed = (scores > request.confidence).nonzero()[0]
    coordinates, class_ids, numbers = rows.coordinates.take(passed, axis=0), class_ids[passed], rows.numbers[passed]
    if head == "end2end":
        _check_selection(table, coordinates, class_ids, request)
    elif head == "yolox" and not checks.has_pixels(rows):
        coordinates = offsets_to_pixels(coordinates, numbers, table.boxes, request.letterboxes)
    _refuse_fractions(table, coordinates, request)
    corners = coordinates.T if head == "end2end" else corners_of(coordinates)
    return Candidates(
        numbers // table.boxes,
        corners,
        scores[passed],
        class_ids.astype(np.intp),
        rows.extras[passed],
        head != "end2end",
    )


def _check_scores(table: Table, head: str, rows: Rows, scores: Array, request: Request) -> None:
    if head == "end2end":
        low, high = 0.0, np.fmax.reduce(scores)  # Unused rows may be filled with anything below.
    else:
        low, high = np.fmin.reduce(rows.scores, axis=None), np.fmax.reduce(np.fmax(rows.first, rows.best))
    if low < -SCORE_SLACK or not high <= 1 + SCORE_SLACK:  # It is NaN only if every score is.
        raise _misfit(table, head, "scores from 0 to 1", f"{low if low < -SCORE_SLACK else high:.4g}", request)
    if head == "v8" and table.width > 5 and _has_other_fields(table, rows, request):
        raise InvalidValueError(
            f"expected only class scores after the coordinates in the output {table.shape}, got a field that behaves "
            "otherwise: pass head='v5' or head='yolox' if the first is an objectness, or head='v8' and classes= if all "
            "are classes. Oriented boxes are not read"
        )
    if head in _WITH_OBJECTNESS and request.classes is None and checks.has_field_after_classes(rows):
        raise _ambiguous(table, "classes=, to confirm that the last fields are classes")
    if _lacks_yolox_recipe(table, head, rows, request) and not (scores > checks.OBJECT_SCORE).any():
        raise InvalidValueError(
            "expected levels from 0 to 255 for a YOLOX model, got levels from 0 to 1, in which it finds nothing: "
            f"pass recipe='yolox' to preprocess, and head='yolox'. If the output {table.shape} is from a model that "
            "takes 0 to 1, pass std=1 to preprocess"
        )


def _has_other_fields(table: Table, rows: Rows, request: Request) -> bool:
    if request.classes and (request.head or checks.is_blank(rows)):
        return False
    return checks.has_field_that_is_no_class(rows, table.boxes)


def _lacks_yolox_recipe(table: Table, head: str, rows: Rows, request: Request) -> bool:
    """YOLOX's objectness and single anchor tell it from v5, v8 and YOLOv6, whose objectness is always 1."""
    if not request.letterboxes or request.letterboxes[0].recipe != "yolo" or head not in _WITH_OBJECTNESS:
        return False
    is_like_yolox = request.head is None and rows.first.min() < 1 and is_anchor_free(table.boxes, request.letterboxes)
    return bool(rows.scores.any() and (head == "yolox" or is_like_yolox))


def _check_selection(table: Table, corners: Array, class_ids: Array, request: Request) -> None:
    last = (request.classes or 1 << 24) - 1
    if (wrong := class_ids[class_ids != class_ids.round().clip(0, last)]).size:
        numbers = f"classes from 0 to {last}" if request.classes else "whole numbers as classes"
        raise _misfit(table, "end2end", numbers, f"{wrong[0]:.4g}", request)
    if inverted(corners) > 0.5:
        raise _misfit(table, "end2end", "the corners x1, y1, x2, y2", "boxes that end before they start", request)


def _misfit(table: Table, head: str, expected: str, got: str, request: Request) -> InvalidValueError:
    return InvalidValueError(
        f"expected {expected} in the output {table.shape} as head={head!r}, got {got}: {request.remedy}"
    )
