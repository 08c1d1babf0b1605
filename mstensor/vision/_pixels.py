"""The limit on a picture's size, and video frames."""

import operator
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array, uint8
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._ops.pictures.pixels import OPENCV_YUV, Nv12Layout, Yuv, yuv_of
from mstensor._tensor.tensor import Tensor

MAX_PIXELS = 80_000_000
_Yuv = Yuv  # Stored pickles of frames name it here.


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InvalidValueError(f"expected a picture of 1 to {MAX_PIXELS:,} pixels, got {width} by {height}")


class Nv12Frame:
    """A video frame: a Y plane, then one U, V pair for each 2 by 2 pixels.

    Rows are `row_stride` bytes apart and the pairs start after `height_stride` rows, as a hardware decoder leaves
    them. `data` is any contiguous buffer, or a uint8 tensor. It is not copied, and may end with spare bytes. HD video
    mostly has the `matrix` "bt709". With `full_range`, Y runs from 0 to 255 rather than from 16 to 235.
    """

    matrix, full_range, _yuv = "bt601", False, OPENCV_YUV  # For a pickled frame that names none.

    def __init__(
        self,
        data: Any,
        width: int,
        height: int,
        row_stride: int | None = None,
        height_stride: int | None = None,
        *,
        matrix: str = "bt601",
        full_range: bool = False,
    ) -> None:
        self.matrix, self.full_range, self._yuv = matrix, bool(full_range), yuv_of(matrix, full_range)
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
        self._bytes = _as_bytes(data)
        self._bytes = self._checked_bytes()

    def _checked_bytes(self) -> Array | Tensor:
        """A tensor can have been given another shape since the last use."""
        needed = self._chroma_start + self.row_stride * (self.height // 2 - 1) + self.width
        if self._bytes.size < needed:
            raise InvalidValueError(f"expected at least {needed} bytes for {self}, got {self._bytes.size}")
        return self._bytes if isinstance(self._bytes, Tensor) else self._bytes[:needed]

    @property
    def _layout(self) -> Nv12Layout:
        return Nv12Layout(self.width, self.height, self.row_stride, self._chroma_start, self._yuv)

    def __repr__(self) -> str:
        colours = "" if self._yuv == OPENCV_YUV else f", matrix={self.matrix!r}, full_range={self.full_range}"
        return (
            f"Nv12Frame(width={self.width}, height={self.height}, "
            f"row_stride={self.row_stride}, height_stride={self.height_stride}{colours})"
        )


def _as_bytes(data: Any) -> Array | Tensor:
    if isinstance(data, Tensor):
        if data.dtype is not uint8:
            raise InvalidTypeError(f"expected a frame's bytes as a uint8 tensor, got {data.dtype}")
        return data
    try:
        view = memoryview(data)
    except TypeError:
        raise InvalidTypeError(f"expected bytes or another buffer, got {type(data).__name__}") from None
    if view.itemsize != 1 or not view.c_contiguous:
        raise InvalidTypeError(f"expected contiguous bytes, got items of {view.itemsize} with strides {view.strides}")
    return np.frombuffer(view, np.uint8)
