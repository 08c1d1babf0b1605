"""What a detector finds."""

from typing import NamedTuple, TypeAlias

from mstensor._base.dtypes import Array

Box: TypeAlias = tuple[float, float, float, float]


class Detection(NamedTuple):
    """An object that was found. `box` is x1, y1, x2, y2."""

    box: Box
    score: float
    class_id: int


class Pose(NamedTuple):
    """A detection with its keypoints, each an x, a y and a score."""

    box: Box
    score: float
    class_id: int
    keypoints: tuple[tuple[float, float, float], ...]


class Segment(NamedTuple):
    """A detection with its pixels. `mask` is a bool array of the picture's height and width."""

    box: Box
    score: float
    class_id: int
    mask: Array
