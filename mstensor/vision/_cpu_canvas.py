"""Letterboxes with OpenCV. Only the resize sees the large picture, and each result is written once, in place."""

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float16, float32, uint8
from mstensor._base.extras import require
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device
from mstensor.vision._letterbox import PADDING, Letterbox
from mstensor.vision._pixels import Nv12Frame, Pixels, as_pixels

_UNIT_LEVELS = np.arange(256, dtype=np.float32) / 255
# What each byte becomes. OpenCV has no table of float16, so those go as their bits.
_LEVELS: dict[DataType, Array] = {
    float32: _UNIT_LEVELS,
    float16: _UNIT_LEVELS.astype(np.float16).view(np.uint16),
    uint8: np.arange(256, dtype=np.uint8),
}


class CpuCanvas:
    """A batch in host memory."""

    def __init__(self, device: Device, shape: Shape, is_planar: bool, dtype: DataType) -> None:
        self._cv2 = require("cv2", "vision")
        self._is_planar = is_planar
        self._levels = _LEVELS[dtype]
        self.data: Array = device.empty(shape, dtype)

    def paint(self, index: int, picture: Pixels | Nv12Frame, box: Letterbox) -> None:
        cv2, pixels = self._cv2, as_pixels(picture)
        scaled = cv2.resize(pixels.array, (box.scaled_width, box.scaled_height), interpolation=cv2.INTER_LINEAR)
        out = self.data[index].view(self._levels.dtype)
        if self._is_planar:
            planes = cv2.split(scaled)
            for channel, plane in zip(pixels.rgb_channels, out, strict=True):
                self._place(planes[channel], plane, box)
        else:
            self._place(Pixels(np.atleast_3d(scaled), pixels.is_bgr).rgb(), out, box)

    def _place(self, scaled: Array, out: Array, box: Letterbox) -> None:
        bottom, right = box.top + box.scaled_height, box.left + box.scaled_width
        rows = out[box.top : bottom]
        for margin in (out[: box.top], out[bottom:], rows[:, : box.left], rows[:, right:]):
            margin.fill(self._levels[PADDING])
        inside = rows[:, box.left : right]
        if out.dtype == np.float32:  # Vectorised, where a table is not.
            self._cv2.addWeighted(scaled, 1 / 255, scaled, 0, 0, inside, self._cv2.CV_32F)
        else:
            self._cv2.LUT(scaled, self._levels, inside)
