"""Fills a batch with OpenCV. Only the resize sees the large picture, and each result is written once, in place."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from mstensor._backends.resampling import Axis
from mstensor._base.dtypes import NUMPY_TYPES, Array, float16, float32
from mstensor._base.extras import require
from mstensor._base.shapes import Shape
from mstensor._base.threads import REQUESTED
from mstensor._ir.device import Device
from mstensor.vision._cpu_resize import resized
from mstensor.vision._pixels import Nv12Frame, Pixels, as_pixels
from mstensor.vision._recipe import Recipe


class CpuCanvas:
    """A batch in host memory."""

    def __init__(self, device: Device, shape: Shape, recipe: Recipe) -> None:
        self._cv2 = require("cv2", "vision")
        _limit_threads(self._cv2)
        self._recipe = recipe
        self._levels, self._padding = _stored_levels(recipe)
        self.data: Array = device.empty(shape, recipe.dtype)

    def paint(self, index: int, picture: Pixels | Nv12Frame, across: Axis, down: Axis) -> None:
        scaled = resized(as_pixels(picture), across, down, self._recipe.resize)
        out = self.data[index].view(self._levels.dtype)
        if self._recipe.is_planar:
            planes = self._cv2.split(scaled.array)
            for channel, source in enumerate(scaled.rgb_channels):
                self._place(planes[source], out[channel], slice(channel, channel + 1), across, down)
        else:
            self._place(scaled.rgb(), out, slice(3), across, down)

    def _place(self, scaled: Array, out: Array, channels: slice, across: Axis, down: Axis) -> None:
        bottom, right = down.margin + down.kept, across.margin + across.kept
        rows = out[down.margin : bottom]
        padding = self._padding[channels]
        padding = padding[0] if len(set(padding.tolist())) == 1 else padding  # One number fills far faster.
        for margin in (out[: down.margin], out[bottom:], rows[:, : across.margin], rows[:, right:]):
            margin[...] = padding
        inside = rows[:, across.margin : right]
        (gain, bias), *others = set(zip(self._recipe.gain[channels], self._recipe.bias[channels], strict=True))
        if self._recipe.dtype is float32 and not others:  # Vectorised, where a table is not.
            self._cv2.addWeighted(scaled, gain, scaled, 0, bias, inside, self._cv2.CV_32F)
        else:
            self._cv2.LUT(scaled, self._levels[:, None, channels].copy(), inside)


@cache
def _limit_threads(cv2: Any) -> None:
    if REQUESTED:
        cv2.setNumThreads(REQUESTED)


@lru_cache(16)
def _stored_levels(recipe: Recipe) -> tuple[Array, Array]:
    """What each byte of each channel becomes, and the padding. OpenCV has no table of float16, so those go as bits."""
    levels = (np.arange(256)[:, None] * recipe.gain + recipe.bias).astype(NUMPY_TYPES[recipe.dtype])
    levels = levels.view(np.uint16) if recipe.dtype is float16 else levels
    return levels, levels[np.array(recipe.padding, int), range(3)]
