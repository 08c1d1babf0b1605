"""The two forms in which a picture is sampled: packed pixels, and an NV12 frame."""

import operator
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.cpu.memory import host_empty
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require

MAX_PIXELS = 80_000_000


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InvalidValueError(f"expected a picture of 1 to {MAX_PIXELS:,} pixels, got {width} by {height}")


class Pixels(NamedTuple):
    """Bytes of shape (height, width, channels): grey, colour, or colour and then an alpha that is ignored."""

    array: Array
    is_bgr: bool = False

    @property
    def width(self) -> int:
        return int(self.array.shape[1])

    @property
    def height(self) -> int:
        return int(self.array.shape[0])

    @property
    def channels(self) -> int:
        return int(self.array.shape[2])

    @property
    def rgb_channels(self) -> tuple[int, int, int]:
        """Where red, green and blue are."""
        return (0, 0, 0) if self.channels == 1 else (2, 1, 0) if self.is_bgr else (0, 1, 2)

    def rgb(self) -> Array:
        """The picture as RGB, which may be `array` itself."""
        if self.channels == 3 and not self.is_bgr:
            return self.array
        cv2 = require("cv2", "vision")
        order = "GRAY" if self.channels == 1 else ("BGRA" if self.is_bgr else "RGBA")[: self.channels]
        converted: Array = cv2.cvtColor(self.array, getattr(cv2, f"COLOR_{order}2RGB"))
        return converted


class Nv12Frame:
    """A video frame: a Y plane, then one U, V pair for each 2 by 2 pixels, in BT.601's limited range.

    Rows are `row_stride` bytes apart and the pairs start after `height_stride` rows, as a hardware decoder leaves
    them. `data` is any contiguous buffer. It is not copied, and bytes may trail.
    """

    def __init__(
        self, data: Any, width: int, height: int, row_stride: int | None = None, height_stride: int | None = None
    ) -> None:
        strides = width if row_stride is None else row_stride, height if height_stride is None else height_stride
        try:
            self.width, self.height, self.row_stride, self.height_stride = map(
                operator.index, (width, height, *strides)
            )
        except TypeError:
            raise InvalidTypeError(f"expected integer sizes and strides, got {(width, height, *strides)}") from None
        check_size(self.width, self.height)
        if width % 2 or height % 2:
            raise InvalidValueError(f"expected an even width and height for NV12, got {width} by {height}")
        if self.row_stride < width or self.height_stride < height:
            raise InvalidValueError(f"expected strides of at least {width} and {height}, got {strides}")
        check_size(self.row_stride, self.height_stride)
        self._chroma_start = self.row_stride * self.height_stride
        needed = self._chroma_start + self.row_stride * (self.height // 2 - 1) + self.width
        available = _as_bytes(data)
        if available.size < needed:
            raise InvalidValueError(f"expected at least {needed} bytes for {self}, got {available.size}")
        self._bytes = available[:needed]

    def __repr__(self) -> str:
        return (
            f"Nv12Frame(width={self.width}, height={self.height}, "
            f"row_stride={self.row_stride}, height_stride={self.height_stride})"
        )


def _as_bytes(data: Any) -> Array:
    try:
        view = memoryview(data)
    except TypeError:
        raise InvalidTypeError(f"expected bytes or another buffer, got {type(data).__name__}") from None
    if view.itemsize != 1 or not view.c_contiguous:
        raise InvalidTypeError(f"expected contiguous bytes, got items of {view.itemsize} with strides {view.strides}")
    return np.frombuffer(view, np.uint8)


def as_pixels(picture: Pixels | Nv12Frame) -> Pixels:
    """Packed pixels, decoding a frame on the host."""
    if isinstance(picture, Pixels):
        return picture
    cv2 = require("cv2", "vision")
    data, width, height, stride = picture._bytes, picture.width, picture.height, picture.row_stride
    luma = np.ndarray((height, width), np.uint8, data, 0, (stride, 1))
    chroma = np.ndarray((height // 2, width // 2, 2), np.uint8, data, picture._chroma_start, (stride, 2, 1))
    if stride % 2:  # OpenCV takes whole pairs only.
        chroma = chroma.copy()
    rgb = host_empty((height, width, 3), luma.dtype)
    return Pixels(cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12, rgb))
