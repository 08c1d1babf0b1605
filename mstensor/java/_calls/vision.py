"""The calls behind `com.mindspore.vision`. Records cross as tuples of their fields."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from mstensor import vision
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._tensor.tensor import Tensor
from mstensor.vision._images import ImageLike
from mstensor.vision._pixels import Pixels, check_size

Fields = Sequence[Any]


def preprocess(pictures: Sequence[Fields], options: dict[str, Any]) -> tuple[Tensor, list[Fields]]:
    batch, letterboxes = vision.preprocess([_image(*each) for each in pictures], **options)
    return batch, list(map(astuple, letterboxes))


def decode(output: Tensor, letterboxes: Sequence[Fields] | None, options: dict[str, Any]) -> list[Array]:
    """For each image, six numbers for each detection: its box, its score and its class."""
    boxes = None if letterboxes is None else [vision.Letterbox(*each) for each in letterboxes]
    return [
        np.array([(*box, score, class_id) for box, score, class_id in found], np.float64)
        for found in vision.decode(output, boxes, **options)
    ]


def draw(picture: Fields, detections: Sequence[Fields], labels: Sequence[str] | None) -> tuple[int, int, Array]:
    """The width, the height and the BGR bytes."""
    found = [vision.Detection((x1, y1, x2, y2), score, class_id) for x1, y1, x2, y2, score, class_id in detections]
    bgr = vision.draw(_image(*picture), found, labels, color="bgr")
    return bgr.shape[1], bgr.shape[0], bgr


def _image(form: str, data: Any, *sizes: int) -> ImageLike:
    """`form` is "file", "nv12", or a letter for each byte of a pixel. Java's ints lie in memory as "bgra"."""
    if form == "file":
        return data
    if form == "nv12":
        return vision.Nv12Frame(data, *sizes)
    (width, height, row_stride), channels = sizes, len(form)
    check_size(width, height)
    if row_stride < width * channels:
        raise InvalidValueError(f"expected a row stride of at least {width * channels} bytes, got {row_stride}")
    if data.nbytes < (needed := row_stride * (height - 1) + width * channels):
        raise InvalidValueError(f"expected at least {needed} bytes for {width} by {height} pixels, got {data.nbytes}")
    array = np.ndarray((height, width, channels), np.uint8, data, 0, (row_stride, channels, 1))
    return Pixels(array, form.startswith("bgr"))
