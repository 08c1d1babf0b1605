"""What an output's values say about a head that nobody named.

The layout decides: a row for each box is v5, and a column is v8. Values can contradict that, but never prove v8 in
its place, since a v5 box with no objectness is the very image of a v8 object.
"""

import numpy as np

from mstensor._base.dtypes import Array
from mstensor.vision._suppression import inverted
from mstensor.vision._table import Rows

SURE = 0.25  # A score that marks an object.
_FAINT = 0.01  # A score that v8's background stays below, and the class scores of v5's above.
_ANCHORS = 3  # v5 has this many boxes for each cell, where v8 and YOLOX have one.
# For each cell of its coarsest grid, a head of three grids has 1 + 4 + 16 cells, and one of four has 85.
_CELLS = (21, 85)
_FEWEST_SELECTED, _MOST_SELECTED = 100, 1000  # What end-to-end exports are set to keep.


def is_grid(boxes: int, anchors: int = 1) -> bool:
    """Whether some input's grids have this many boxes."""
    return any(boxes % (cells * anchors) == 0 for cells in _CELLS)


def has_loud_background(rows: Rows) -> bool:
    """No loss lowers the background's class scores under an objectness. Under v8 it would be all objects."""
    first, best = _background(rows)
    return best > max(_FAINT, 20 * first) or max(first, best) > SURE


def has_lone_scores(rows: Rows, boxes: int, confidence: float) -> bool:
    """Whether most objects have one high score, as under v8, where an objectness would give them two."""
    noise = min(SURE, max(_FAINT, 2 * max(_background(rows))))
    seconds = _second_scores(rows, max(confidence, noise))
    lone = np.count_nonzero(seconds <= noise)
    if is_grid(boxes) and not is_grid(boxes, _ANCHORS):  # v8 is the likelier, so a weak second score is a second label.
        paired = np.count_nonzero(seconds > SURE)
        return bool(lone > paired or (seconds.size and not paired))
    return bool(2 * lone > seconds.size)


def has_only_pairs(rows: Rows, boxes: int) -> bool:
    """Whether an output has v5's number of boxes, and several objects of which nearly all have a class score too."""
    seconds = rows.best[rows.first > SURE]
    return is_grid(boxes, _ANCHORS) and int(np.count_nonzero(seconds > SURE)) > 0.9 * seconds.size > _ANCHORS


def has_objectness(rows: Rows, boxes: int) -> bool:
    """Whether an output that should be v8 has the values of v5 or YOLOX. With v5's number of boxes, less will do."""
    first, best = _background(rows)
    is_loud = first > 0 and best > max(_FAINT, 20 * first)
    if not is_grid(boxes, _ANCHORS):
        is_always_faint = np.mean(20 * rows.first[rows.samples] < best) > 0.9
        if not (is_loud and is_always_faint and is_grid(boxes) and rows.lowest >= 0 and rows.best.max() <= 1):
            return False
        partners = rows.best[rows.first > SURE]
        return bool(np.mean(partners > 0.5) > 0.9) if partners.size else best > SURE
    if best > 0:
        return is_loud
    seconds = _second_scores(rows, SURE)  # Where rounding has emptied the background, the objects must tell.
    return bool(seconds.size and (seconds > 0.5).all())


def has_cell_offsets(rows: Rows, boxes: int) -> bool:
    """Whether a grid's coordinates are still offsets and logarithms: too large for fractions, too small for pixels."""
    reach = np.abs(rows.coordinates).max()
    return bool(2 <= reach < 10 and boxes >= _FEWEST_SELECTED and is_grid(boxes) and rows.coordinates.all())


def is_end_to_end(rows: Rows, boxes: int, confidence: float, may_be_v5: bool) -> bool | None:
    """Whether the sixth of six fields is a class's number and the coordinates are corners, or None if that is open."""
    class_ids = rows.best[rows.first > 0]
    if not class_ids.size or (class_ids != class_ids.round()).any():
        return False
    if class_ids.max() > 1:
        return True
    is_object = _are_objects(rows.first, confidence)
    if (is_grid(boxes) and boxes > _MOST_SELECTED) or inverted(rows.coordinates[is_object]) > 0.1:
        return False
    if not is_grid(boxes) and not rows.best[is_object].all():
        return True
    if not is_object.any():  # Only v8 would find something here, by taking class 1 for a score.
        return bool(class_ids.max() == 1)
    return False if may_be_v5 and class_ids.min() == 1 and boxes < _FEWEST_SELECTED else None


def _background(rows: Rows) -> tuple[float, float]:
    """The usual first score, and the usual best of the others."""
    first, best = np.sort([rows.first[rows.samples], rows.best[rows.samples]])[:, (len(rows.samples) - 1) // 2].tolist()
    return first, best


def _are_objects(scores: Array, confidence: float) -> Array:
    """The sure ones, or else those that the caller would get."""
    is_sure = scores > SURE
    return is_sure if is_sure.any() else scores > confidence


def _second_scores(rows: Rows, confidence: float) -> Array:
    """For each object, the lower of its first score and the best of its others."""
    lower: Array = np.minimum(rows.first, rows.best)[_are_objects(np.maximum(rows.first, rows.best), confidence)]
    return lower
