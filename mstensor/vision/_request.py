"""What a caller asks of a detector's output, and the boxes that answer."""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._base.dtypes import Array
from mstensor.vision._letterbox import Letterbox


class Request(NamedTuple):
    """What the caller knows of an output. `remedy` says what else to try where the values do not fit."""

    head: str | None
    classes: int | None
    extras: int  # How many fields follow the scores.
    confidence: float
    letterboxes: Sequence[Letterbox] | None  # One for each image.
    remedy: str


class Candidates(NamedTuple):
    """A batch's boxes that score above the confidence, image after image."""

    images: Array
    corners: Array  # The rows x1, y1, x2 and y2, in the input's pixels.
    scores: Array
    class_ids: Array
    extras: Array
    needs_nms: bool
