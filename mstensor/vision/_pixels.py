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


class _Yuv(NamedTuple):
    """A colour is `luma_gain * (max(y, luma_floor) - luma_zero)`, plus its shares of `u - 128` and `v - 128`."""

    luma_floor: float
    luma_zero: float
    luma_gain: float
    red_v: float
    green_u: float
    green_v: float
    blue_u: float


# BT.601 in its limited range, as OpenCV decodes it: with rounded constants, and nothing darker than black.
_OPENCV_YUV = _Yuv(16, 16, 1.164, 1.596, -0.391, -0.813, 2.018)
_RED_AND_BLUE_IN_LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def _yuv(matrix: str, full_range: bool) -> _Yuv:
    if not isinstance(matrix, str) or matrix not in _RED_AND_BLUE_IN_LUMA:
        raise InvalidValueError(f"expected the matrix 'bt601' or 'bt709', got {matrix!r}")
    if matrix == "bt601" and not full_range:
        return _OPENCV_YUV
    red, blue = _RED_AND_BLUE_IN_LUMA[matrix]
    green = 1 - red - blue
    zero, luma_gain, chroma_gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    red_v, blue_u = 2 * (1 - red) * chroma_gain, 2 * (1 - blue) * chroma_gain
    return _Yuv(0, zero, luma_gain, red_v, -blue_u * blue / green, -red_v * red / green, blue_u)


class Nv12Frame:
    """A video frame: a Y plane, then one U, V pair for each 2 by 2 pixels.

    Rows are `row_stride` bytes apart and the pairs start after `height_stride` rows, as a hardware decoder leaves
    them. `data` is any contiguous buffer. It is not copied, and bytes may trail. HD video mostly has the
    `matrix` "bt709". With `full_range`, Y runs from 0 to 255 rather than from 16 to 235.
    """

    matrix, full_range, _yuv = "bt601", False, _OPENCV_YUV  # For a pickled frame that names none.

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
        self.matrix, self.full_range, self._yuv = matrix, bool(full_range), _yuv(matrix, full_range)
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
        colours = "" if self._yuv == _OPENCV_YUV else f", matrix={self.matrix!r}, full_range={self.full_range}"
        return (
            f"Nv12Frame(width={self.width}, height={self.height}, "
            f"row_stride={self.row_stride}, height_stride={self.height_stride}{colours})"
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
    if (yuv := picture._yuv) == _OPENCV_YUV:
        return Pixels(cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12, rgb))
    # OpenCV knows no other matrix, so each pixel gets its own Y, U and V, and then the general transform.
    u, v = ((plane * np.uint16(0x101)).view(np.uint8) for plane in cv2.split(chroma))  # Each byte twice.
    for row in (0, 1):
        cv2.merge([luma[row::2], u, v], rgb[row::2])
    gain = yuv.luma_gain
    shares = np.array([(gain, 0, yuv.red_v), (gain, yuv.green_u, yuv.green_v), (gain, yuv.blue_u, 0)])
    return Pixels(cv2.transform(rgb, np.column_stack([shares, -shares @ (yuv.luma_zero, 128, 128)]), rgb))
