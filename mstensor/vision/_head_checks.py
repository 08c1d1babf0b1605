"""What an output's values say about its head, where the caller named no head or no number of classes.

The layout proposes a head: v5 for a row for each box, and v8 for a column. These checks can only object to that. Most
look at the background, which depends on the model and hardly on the picture, so a refusal comes at the first call.
Training pushes every class score of v8's background to 0, but only the objectness of v5's.
"""

import numpy as np

from mstensor._base.dtypes import Array
from mstensor.vision._grids import ANCHORS, is_grid
from mstensor.vision._suppression import inverted
from mstensor.vision._table import Rows

OBJECT_SCORE = 0.25  # A score above this marks an object.
_BACKGROUND_SCORE = 0.01  # A score that training pushes to 0 stays below this.
_MUCH_HIGHER = 20
_FEWEST_SAMPLES = 8
_FEWEST_QUERIES, _MOST_QUERIES = 100, 1000  # How many boxes end-to-end heads give.
_LARGEST_OFFSET = 16  # Of a box from its cell, in cells; the logarithm of its size is smaller still.
_LARGEST_FRACTION = 2


def has_untrained_class_background(rows: Rows) -> bool:
    """Whether the background has high scores after the first, as under v5. Under v8 it would be all objects."""
    first, best = _background(rows)
    return best > max(_BACKGROUND_SCORE, _MUCH_HIGHER * first) or max(first, best) > OBJECT_SCORE


def has_single_scores(rows: Rows, boxes: int, confidence: float) -> bool:
    """Whether most objects have one high score, as under v8, where an objectness would give them two."""
    noise = min(OBJECT_SCORE, max(_BACKGROUND_SCORE, 2 * max(_background(rows))))
    seconds = _second_scores(rows, max(confidence, noise))
    single = np.count_nonzero(seconds <= noise)
    if is_grid(boxes) and not is_grid(boxes, ANCHORS):  # v8 is the likelier, so a weak second score is a second label.
        paired = np.count_nonzero(seconds > OBJECT_SCORE)
        return bool(single > paired or (seconds.size and not paired))
    return bool(2 * single > seconds.size)


def has_paired_scores(rows: Rows, boxes: int) -> bool:
    """Whether an output has v5's number of boxes, and several objects of which nearly all have a class score too."""
    seconds = rows.best[rows.first > OBJECT_SCORE]
    return is_grid(boxes, ANCHORS) and int(np.count_nonzero(seconds > OBJECT_SCORE)) > 0.9 * seconds.size > ANCHORS


def has_field_that_is_no_class(rows: Rows, boxes: int) -> bool:
    """Whether an output that should be v8 has an objectness before its classes, or an angle or the like after them."""
    samples = np.abs(rows.scores[rows.samples])
    partners = rows.best[rows.first > OBJECT_SCORE]
    are_paired = bool(partners.size and np.mean(partners > 0.5) > 0.9)
    if is_blank(rows):  # Only the objects can tell.
        earlier = np.maximum.accumulate(rows.scores, axis=1)[:, :-1]
        is_outscored = ((earlier > OBJECT_SCORE) & (rows.scores[:, 1:] > earlier)).any(axis=1)
        return (is_grid(boxes) and are_paired) or bool((is_outscored & (rows.scores[:, -1] > 0)).any())
    if not _median(samples.max(axis=1)):  # Rounding has emptied the background.
        return is_grid(boxes, ANCHORS) and are_paired and bool((_second_scores(rows, OBJECT_SCORE) > 0.5).all())
    background = samples[samples[:, 0] < OBJECT_SCORE]
    if len(background) < max(_FEWEST_SAMPLES, len(samples) / 2):  # Objects are everywhere.
        class_sums = rows.scores[rows.first > OBJECT_SCORE, 1:].sum(axis=1)
        return is_grid(boxes) and are_paired and _median(class_sums) < 1.25
    # Class scores are alike in the background. Any other field is far higher there than the first, in every box.
    higher, usual_best = (background > _MUCH_HIGHER * background[:, :1]).mean(axis=0), _median(background.max(axis=1))
    if higher.max() > 0.9 and (are_paired or usual_best > _BACKGROUND_SCORE):
        return True
    # In a crowded picture YOLOX's objectness rises in many boxes. A common class then still beats it more often than
    # chance allows, by 4.5 standard deviations, in a background that is too loud for v8.
    wins = (samples > samples[:, :1]).mean(axis=0).max()
    return bool(usual_best > 5 * _BACKGROUND_SCORE and wins > 0.5 + 2.25 / len(samples) ** 0.5)


def has_field_after_classes(rows: Rows) -> bool:
    """Whether an output that should be v5 ends with fields that are no classes, and that outscore an object's class.

    The class scores of one box add up to about 1, so a second high one is suspect where the last is high everywhere.
    """
    if rows.scores.shape[1] < 3 or not (_median(rows.scores[rows.samples, -1]) > 0.1 or is_blank(rows)):
        return False
    objects = rows.scores[rows.first > OBJECT_SCORE, 1:]
    if not objects.size:
        return False
    is_outscored = (objects[:, 1:] + np.maximum.accumulate(objects, axis=1)[:, :-1]).max(axis=1) > 1.25
    is_noise = rows.scores[rows.samples, 1:].mean(axis=0).min() > 0.3 and np.mean(objects < 0.02) < 0.25
    return bool(is_outscored.any() and not is_noise)


def has_no_objectness(rows: Rows) -> bool:
    """Whether the field that v5's first class would have is a class's number, or as low as the one before it.

    Either means that a field of another kind, such as an angle, gives the background its high scores.
    """
    if rows.scores.shape[1] < 3 or not _median(np.abs(rows.scores[rows.samples, -1])) > _BACKGROUND_SCORE:
        return False
    first, second, last = rows.scores[rows.samples][:, [0, 1, -1]].T
    is_number = (second == second.round()).all() and (last != last.round()).any()
    return bool(is_number or _median(second) < min(_BACKGROUND_SCORE / 10, 3 * _median(first)))


def could_be_queries(rows: Rows, boxes: int) -> bool:
    """Whether an output that should be v5 could be RT-DETR's, which has a few hundred boxes and low scores in most."""
    if is_grid(boxes, ANCHORS) or boxes > _MOST_QUERIES:
        return False
    if are_fractions(rows.coordinates):
        return True
    return boxes >= _FEWEST_QUERIES and 0 < _background(rows)[1] < OBJECT_SCORE


def are_fractions(coordinates: Array) -> bool:
    """Whether coordinates are too small for pixels."""
    return 0 < _reach(coordinates) < _LARGEST_FRACTION


def has_pixels(rows: Rows) -> bool:
    """Whether the coordinates are too large for offsets within a cell and logarithms of a size."""
    return _reach(rows.coordinates) >= _LARGEST_OFFSET


def has_cell_offsets(rows: Rows, boxes: int) -> bool:
    """Whether the coordinates are YOLOX's offsets and logarithms, and neither pixels nor fractions."""
    if not is_grid(boxes) or has_pixels(rows):
        return False
    is_filled = np.count_nonzero(rows.coordinates) > 0.9 * rows.coordinates.size >= 3 * _FEWEST_SAMPLES
    return bool(
        is_filled and (_reach(rows.coordinates) >= _LARGEST_FRACTION or np.mean(rows.coordinates < -0.1) > 0.02)
    )


def is_end_to_end(rows: Rows, boxes: int, confidence: float, may_be_v5: bool) -> bool | None:
    """Whether the sixth of six fields is a class's number and the coordinates are corners, or None if that is open."""
    class_ids = rows.best[rows.first > 0]
    if not class_ids.size or (class_ids != class_ids.round()).any():
        return False
    if class_ids.max() > 1:
        return True
    is_object = _are_objects(rows.first, confidence)
    if (is_grid(boxes) and boxes > _MOST_QUERIES) or inverted(rows.coordinates[is_object]) > 0.1:
        return False
    if not is_grid(boxes) and not rows.best[is_object].all():
        return True
    if not is_object.any():  # Only v8 would find something here, by taking class 1 for a score.
        return bool(class_ids.max() == 1)
    return False if may_be_v5 and class_ids.min() == 1 and boxes < _FEWEST_QUERIES else None


def is_blank(rows: Rows) -> bool:
    """Whether most boxes are all zeros, as no model gives them."""
    return 2 * int(np.count_nonzero(rows.coordinates[rows.samples, 2])) < len(rows.samples)


def _median(values: Array) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def _reach(coordinates: Array) -> float:
    return float(np.fmax.reduce(np.abs(coordinates), axis=None, initial=0))


def _background(rows: Rows) -> tuple[float, float]:
    """The usual first score, and the usual best of the others."""
    return _median(rows.first[rows.samples]), _median(rows.best[rows.samples])


def _are_objects(scores: Array, confidence: float) -> Array:
    """The sure ones, or else those that the caller would get."""
    is_sure = scores > OBJECT_SCORE
    return is_sure if is_sure.any() else scores > confidence


def _second_scores(rows: Rows, confidence: float) -> Array:
    """For each object, the lower of its first score and the best of its others."""
    lower: Array = np.minimum(rows.first, rows.best)[_are_objects(np.maximum(rows.first, rows.best), confidence)]
    return lower
