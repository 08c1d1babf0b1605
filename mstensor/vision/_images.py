"""Turns what users pass as an image into pixels."""

import io
import os
import sys
from typing import Any, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._ops.pictures.pixels import Pixels, nv12_to_rgb
from mstensor._tensor.tensor import Tensor
from mstensor.vision._files import from_pillow, read_picture
from mstensor.vision._pixels import Nv12Frame, check_size

ImageLike: TypeAlias = Array | Tensor | Nv12Frame | PathLike | bytes | Any


class Picture:
    """An image that is decoded once, and knows its size. `preprocess` and `draw` take it.

    `image` is a path, a binary file or its bytes, a Pillow image, or a uint8 array or tensor, which is not copied.
    `color` is the channel order of an array or a tensor.
    """

    def __init__(self, image: ImageLike, color: str = "rgb") -> None:
        self._pixels: Array | Tensor
        self._is_bgr: bool = is_bgr(color)
        if isinstance(image, Picture):
            self._pixels, self._is_bgr = image._pixels, image._is_bgr
        elif isinstance(image, np.ndarray | Tensor):
            self._pixels = image
        else:
            self._pixels, self._is_bgr = _decoded(image), False
        _check_pixels(self._pixels)
        if isinstance(image, np.ndarray) and image.shape[2:] == (3,) and image.strides[2] < 0:
            # `bgr[..., ::-1]` is common, and slow to copy.
            self._pixels, self._is_bgr = image[:, :, ::-1], not self._is_bgr

    @property
    def width(self) -> int:
        """The width in pixels, once the picture is turned as its EXIF data says."""
        return int(self._pixels.shape[1])

    @property
    def height(self) -> int:
        """The height in pixels, once the picture is turned as its EXIF data says."""
        return int(self._pixels.shape[0])

    def __repr__(self) -> str:
        return f"Picture(width={self.width}, height={self.height})"


def as_picture(image: ImageLike, color: str = "rgb") -> Picture | Nv12Frame:
    """The image in a form that can be sampled. `color` is the channel order of an array."""
    is_bgr(color)
    return image if isinstance(image, Nv12Frame) else Picture(image, color)


def host_rgb(picture: Picture | Nv12Frame) -> Array:
    """An array of shape (height, width, 3) that the caller must not write."""
    data = picture._checked_bytes() if isinstance(picture, Nv12Frame) else picture._pixels
    array = data._host() if isinstance(data, Tensor) else data
    if isinstance(picture, Nv12Frame):
        return nv12_to_rgb(array, picture._layout)
    return Pixels(np.atleast_3d(array), picture._is_bgr).rgb()


def is_bgr(order: str, name: str = "color") -> bool:
    if order not in ("rgb", "bgr"):
        raise InvalidValueError(f"expected the {name} 'rgb' or 'bgr', got {order!r}")
    return order == "bgr"


def _decoded(image: Any) -> Array:
    if isinstance(image, str | os.PathLike):
        require("PIL.Image", "vision")
        with file_errors(image), as_path(image).open("rb") as file:
            return read_picture(file, f"'{image}'")
    if isinstance(image, bytes | bytearray | memoryview):
        return read_picture(io.BytesIO(data := bytes(image)), f"{len(data)} bytes")
    if isinstance(image, io.TextIOBase):
        raise InvalidTypeError("expected a file opened as binary, with 'rb', got one opened as text")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return from_pillow(image)
    if hasattr(image, "read") and hasattr(image, "seekable"):  # Web frameworks' uploads are no `io.IOBase`.
        return read_picture(image, f"a {type(image).__name__}")
    raise InvalidTypeError(
        f"expected an array, a tensor, a path, a file, its bytes or a Pillow image, got {type(image).__name__}"
    )


def _check_pixels(pixels: Array | Tensor) -> None:
    if pixels.dtype != (uint8 if isinstance(pixels, Tensor) else np.uint8):
        raise InvalidTypeError(f"expected uint8 pixels, got {pixels.dtype}")
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        remedy = {1: ": pass a file's data as bytes", 4: ": pass a batch as a list"}.get(pixels.ndim, "")
        raise InvalidValueError(
            f"expected the shape (height, width) or (height, width, 1, 3 or 4), got {pixels.shape}{remedy}"
        )
    check_size(pixels.shape[1], pixels.shape[0])
