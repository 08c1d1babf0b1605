"""Where a picture lies in a model's input."""

from dataclasses import dataclass

PADDING = 114


@dataclass(frozen=True)
class Letterbox:
    """A picture of `width` by `height` was multiplied by `scale`, and put with its corner at `left`, `top`."""

    width: int
    height: int
    scale: float
    left: int
    top: int
    scaled_width: int
    scaled_height: int


def fit(width: int, height: int, input_width: int, input_height: int) -> Letterbox:
    """The letterbox that YOLO models are trained with. An odd pixel of padding goes to the right or the bottom."""
    scale = min(input_width / width, input_height / height)
    scaled_width, scaled_height = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (input_width - scaled_width) // 2, (input_height - scaled_height) // 2
    return Letterbox(width, height, scale, left, top, scaled_width, scaled_height)
