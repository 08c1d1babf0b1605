"""Where a picture lies in a model's input."""

from dataclasses import dataclass, field
from math import floor

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._ops.pictures.resampling import ResizedAxis
from mstensor.vision._recipe import Recipe


@dataclass(frozen=True)
class Letterbox:
    """A picture of `width` by `height` was multiplied by `scale`, and put with its corner at `left`, `top`.

    Those are negative where it was cropped. `scale` is a pair, across and down, unless the picture was padded;
    `scale_x` and `scale_y` are always numbers. `input_size` is the input's height and width. `recipe` is the one that
    `preprocess` followed, or None if it was the default one with other levels.
    """

    width: int
    height: int
    scale: float | tuple[float, float]
    left: int
    top: int
    scaled_width: int
    scaled_height: int
    input_size: tuple[int, int] | None = field(default=None, compare=False, repr=False)
    recipe: str | None = field(default=None, compare=False, repr=False)

    @property
    def scale_x(self) -> float:
        """What the picture's width was multiplied by."""
        return self.scale[0] if isinstance(self.scale, tuple) else self.scale

    @property
    def scale_y(self) -> float:
        """What the picture's height was multiplied by."""
        return self.scale[1] if isinstance(self.scale, tuple) else self.scale


def place(width: int, height: int, recipe: Recipe, name: str | None) -> Letterbox:
    """Where `recipe` puts a picture of this size."""
    input_height, input_width = _shortest_edge(width, height, recipe) if recipe.fit == "shortest_edge" else recipe.size
    scale: float | tuple[float, float]
    if recipe.fit in ("letterbox", "top_left"):
        scale = min(input_width / width, input_height / height)
        is_centred = recipe.fit == "letterbox"  # YOLO rounds the sides, and YOLOX cuts them to whole numbers.
        scaled_width, scaled_height = (max(1, (round if is_centred else int)(side * scale)) for side in (width, height))
        left, top = ((input_width - scaled_width) // 2, (input_height - scaled_height) // 2) if is_centred else (0, 0)
    else:
        scaled_width, scaled_height = floor(input_width / recipe.crop_ratio), floor(input_height / recipe.crop_ratio)
        if recipe.fit == "crop":
            scaled_width, scaled_height = _covering(width, height, scaled_width, scaled_height)
        left, top = round((input_width - scaled_width) / 2), round((input_height - scaled_height) / 2)
        scale = scaled_width / width, scaled_height / height
    return Letterbox(width, height, scale, left, top, scaled_width, scaled_height, (input_height, input_width), name)


def _shortest_edge(width: int, height: int, recipe: Recipe) -> tuple[int, int]:
    """The input's height and width, rounded as DETR's image processor in `transformers` rounds them."""
    shorter, longer = sorted((width, height))
    wanted: float = recipe.size[0]
    if recipe.max_size is not None and longer / shorter * wanted > recipe.max_size:
        wanted = recipe.max_size * shorter / longer
    if round(wanted) != shorter:
        shorter, longer = max(1, round(wanted)), int(wanted * longer / shorter)
    return (longer, shorter) if width < height else (shorter, longer)


def _covering(width: int, height: int, least_width: int, least_height: int) -> tuple[int, int]:
    """As in timm, the longer side is cut to a whole number for a square, and rounded for any other input."""
    if least_width == least_height:
        shorter = min(width, height)
        return least_width * width // shorter, least_height * height // shorter
    ratio = min(width / least_width, height / least_height)
    return round(width / ratio), round(height / ratio)


def input_sides(box: Letterbox) -> tuple[int, int]:
    """The input's width and height. A letterbox that does not say has its picture in the centre."""
    height, width = box.input_size or (box.scaled_height + 2 * box.top, box.scaled_width + 2 * box.left)
    return width, height


def axes(box: Letterbox) -> tuple[ResizedAxis, ResizedAxis]:
    """The part of the picture that shows in the input, across and down."""
    input_width, input_height = input_sides(box)
    return (
        ResizedAxis(
            box.width, box.scaled_width, max(0, -box.left), min(box.scaled_width, input_width), max(0, box.left)
        ),
        ResizedAxis(
            box.height, box.scaled_height, max(0, -box.top), min(box.scaled_height, input_height), max(0, box.top)
        ),
    )


def to_picture(points: Array, box: Letterbox | None) -> Array:
    """Points of the input, with x and y along the last axis, in the picture's own pixels and clipped to it."""
    if box is None:
        return points
    moved = (points - (box.left, box.top)) / box.scale
    return np.minimum(np.maximum(moved, 0), (box.width, box.height))
