"""The two forms in which a picture's bytes lie: packed pixels, and an NV12 frame."""

from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require


class Pixels(NamedTuple):
    """Bytes of shape (height, width, channels): grey, colour, or colour and then an alpha that is ignored."""

    array: Array
    is_bgr: bool = False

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


class Yuv(NamedTuple):
    """A colour is `luma_gain * (max(y, luma_floor) - luma_zero)`, plus its shares of `u - 128` and `v - 128`."""

    luma_floor: float
    luma_zero: float
    luma_gain: float
    red_v: float
    green_u: float
    green_v: float
    blue_u: float


# BT.601 in its limited range, as OpenCV decodes it: with rounded constants, and nothing darker than black.
OPENCV_YUV = Yuv(16, 16, 1.164, 1.596, -0.391, -0.813, 2.018)
_RED_AND_BLUE_IN_LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


def yuv_of(matrix: str, full_range: bool) -> Yuv:
    if not isinstance(matrix, str) or matrix not in _RED_AND_BLUE_IN_LUMA:
        raise InvalidValueError(f"expected the matrix 'bt601' or 'bt709', got {matrix!r}")
    if matrix == "bt601" and not full_range:
        return OPENCV_YUV
    red, blue = _RED_AND_BLUE_IN_LUMA[matrix]
    green = 1 - red - blue
    zero, luma_gain, chroma_gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    red_v, blue_u = 2 * (1 - red) * chroma_gain, 2 * (1 - blue) * chroma_gain
    return Yuv(0, zero, luma_gain, red_v, -blue_u * blue / green, -red_v * red / green, blue_u)


class Nv12Layout(NamedTuple):
    """Where the planes of a frame lie in its bytes, and what its colours mean."""

    width: int
    height: int
    row_stride: int
    chroma_start: int
    yuv: Yuv


def nv12_to_rgb(data: Array, layout: Nv12Layout) -> Array:
    """A frame's pixels, of shape (height, width, 3)."""
    cv2 = require("cv2", "vision")
    width, height, stride, chroma_start, yuv = layout
    luma = np.ndarray((height, width), np.uint8, data, 0, (stride, 1))
    chroma = np.ndarray((height // 2, width // 2, 2), np.uint8, data, chroma_start, (stride, 2, 1))
    if stride % 2:  # OpenCV takes whole pairs only.
        chroma = chroma.copy()
    rgb = np.empty((height, width, 3), np.uint8)
    if yuv == OPENCV_YUV:
        cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2RGB_NV12, rgb)
        return rgb
    # OpenCV knows no other matrix, so each pixel gets its own Y, U and V, and then the general transform.
    u, v = ((plane * np.uint16(0x101)).view(np.uint8) for plane in cv2.split(chroma))  # Each byte twice.
    for row in (0, 1):
        cv2.merge([luma[row::2], u, v], rgb[row::2])
    gain = yuv.luma_gain
    shares = np.array([(gain, 0, yuv.red_v), (gain, yuv.green_u, yuv.green_v), (gain, yuv.blue_u, 0)])
    cv2.transform(rgb, np.column_stack([shares, -shares @ (yuv.luma_zero, 128, 128)]), rgb)
    return rgb
