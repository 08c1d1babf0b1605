"""Where a picture lies in a model's input."""

from dataclasses import dataclass
from math import floor
from numbers import Real

import numpy as np

from mstensor._backends.resampling import Axis
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError

_SMALLEST_CROP_RATIO = 0.01


@dataclass(frozen=True)
class Letterbox:
    """A picture of `width` by `height` was multiplied by `scale`, and put with its corner at `left`, `top`.

    Those are negative where it was cropped. After a stretch or a crop, `scale` is a pair: across, and down.
    """

    width: int
    height: int
    scale: float | tuple[float, float]
    left: int
    top: int
    scaled_width: int
    scaled_height: int


def check_fit(fit: str, crop_ratio: float) -> None:
    if fit not in ("letterbox", "stretch", "crop"):
        raise InvalidValueError(f"expected the fit 'letterbox', 'stretch' or 'crop', got {fit!r}")
    if not isinstance(crop_ratio, float | Real) or not _SMALLEST_CROP_RATIO <= crop_ratio <= 1:
        raise InvalidValueError(f"expected a crop_ratio from {_SMALLEST_CROP_RATIO} to 1, got {crop_ratio!r}")
    if crop_ratio != 1 and fit != "crop":
        raise InvalidValueError(f"expected fit='crop' with the crop_ratio {crop_ratio}, got fit={fit!r}")


def place(width: int, height: int, input_width: int, input_height: int, fit: str, crop_ratio: float) -> Letterbox:
    if fit == "letterbox":  # As YOLO models are trained. An odd pixel of padding goes to the right or the bottom.
        scale = min(input_width / width, input_height / height)
        scaled_width, scaled_height = max(1, round(width * scale)), max(1, round(height * scale))
        left, top = (input_width - scaled_width) // 2, (input_height - scaled_height) // 2
        return Letterbox(width, height, scale, left, top, scaled_width, scaled_height)
    scaled_width, scaled_height = floor(input_width / crop_ratio), floor(input_height / crop_ratio)
    if fit == "crop":
        scaled_width, scaled_height = _covering(width, height, scaled_width, scaled_height)
    left, top = round((input_width - scaled_width) / 2), round((input_height - scaled_height) / 2)
    scales = scaled_width / width, scaled_height / height
    return Letterbox(width, height, scales, left, top, scaled_width, scaled_height)


def _covering(width: int, height: int, least_width: int, least_height: int) -> tuple[int, int]:
    """As in timm, the longer side is cut to a whole number for a square, and rounded for any other input."""
    if least_width == least_height:
        shorter = min(width, height)
        return least_width * width // shorter, least_height * height // shorter
    ratio = min(width / least_width, height / least_height)
    return round(width / ratio), round(height / ratio)


def axes(box: Letterbox, input_width: int, input_height: int) -> tuple[Axis, Axis]:
    """The part of the picture that shows in the input, across and down."""
    return (
        Axis(box.width, box.scaled_width, max(0, -box.left), min(box.scaled_width, input_width), max(0, box.left)),
        Axis(box.height, box.scaled_height, max(0, -box.top), min(box.scaled_height, input_height), max(0, box.top)),
    )


def to_picture(points: Array, box: Letterbox | None) -> Array:
    """Points of the input, with x and y along the last axis, in the picture's own pixels and clipped to it."""
    if box is None:
        return points
    moved = (points - (box.left, box.top)) / box.scale
    return np.minimum(np.maximum(moved, 0), (box.width, box.height))
