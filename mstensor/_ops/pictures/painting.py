"""Resizes a picture, pads it and scales its levels, in one op. On the host, OpenCV does the work."""

from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array, float16, float32
from mstensor._base.extras import require
from mstensor._base.threads import REQUESTED
from mstensor._ir.node import Node
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ops.pictures.pixels import Nv12Layout, Pixels, nv12_to_rgb
from mstensor._ops.pictures.resampling import Filter, ResizedAxis
from mstensor._ops.pictures.resizing import resized

Triple: TypeAlias = tuple[float, ...]  # One number for each channel of the result.


class Painting(NamedTuple):
    """How a picture becomes an input of `width` by `height`. A level is stored as `level * gain + bias`."""

    nv12: Nv12Layout | None  # None for packed pixels.
    reverses: bool  # Whether the result's channels are the picture's in reverse order.
    across: ResizedAxis
    down: ResizedAxis
    resize: Filter
    width: int
    height: int
    is_planar: bool
    dtype: DataType
    padding: Triple
    gain: Triple
    bias: Triple


def paint(picture: Node, painting: Painting) -> Node:
    """A batch of one, from a picture's bytes."""
    sides = painting.height, painting.width
    shape = (1, 3, *sides) if painting.is_planar else (1, *sides, 3)
    return Node(PAINT, (picture,), shape, painting.dtype, picture.device).with_params(painting)


def _paint_on_host(painting: Painting, out: Array, data: Array) -> None:
    cv2 = _opencv()
    pixels = Pixels(nv12_to_rgb(data, painting.nv12) if painting.nv12 else np.atleast_3d(data), painting.reverses)
    scaled = resized(pixels, painting.across, painting.down, painting.resize)
    if painting.is_planar:
        planes = cv2.split(scaled.array)
        for channel, source in enumerate(scaled.rgb_channels):
            _place(painting, planes[source], out[0, channel], slice(channel, channel + 1))
    else:
        _place(painting, scaled.rgb(), out[0], slice(3))


def _place(painting: Painting, scaled: Array, out: Array, channels: slice) -> None:
    cv2, across, down = _opencv(), painting.across, painting.down
    levels, padding = _stored_levels(painting.dtype, painting.padding, painting.gain, painting.bias)
    out, padding = out.view(levels.dtype), padding[channels]
    bottom, right = down.margin + down.kept, across.margin + across.kept
    rows = out[down.margin : bottom]
    padding = padding[0] if len(set(padding.tolist())) == 1 else padding  # One number fills far faster.
    for margin in (out[: down.margin], out[bottom:], rows[:, : across.margin], rows[:, right:]):
        margin[...] = padding
    inside = rows[:, across.margin : right]
    (gain, bias), *others = set(zip(painting.gain[channels], painting.bias[channels], strict=True))
    if painting.dtype is float32 and not others:  # Vectorised, where a table is not.
        cv2.addWeighted(scaled, gain, scaled, 0, bias, inside, cv2.CV_32F)
    else:
        cv2.LUT(scaled, levels[:, None, channels].copy(), inside)


@cache
def _opencv() -> Any:
    cv2 = require("cv2", "vision")
    if REQUESTED:
        cv2.setNumThreads(REQUESTED)
    return cv2


@lru_cache(16)
def _stored_levels(dtype: DataType, padding: Triple, gain: Triple, bias: Triple) -> tuple[Array, Array]:
    """What each byte of each channel becomes, and the padding. OpenCV has no table of float16, so those go as bits."""
    levels = (np.arange(256)[:, None] * gain + bias).astype(NUMPY_TYPES[dtype])
    levels = levels.view(np.uint16) if dtype is float16 else levels
    return levels, levels[np.array(padding, int), range(3)]


# Input: pixels of shape (height, width) or (height, width, channels), or a frame's bytes. Params: a `Painting`.
PAINT = Primitive("preprocess", _paint_on_host, zero_gradient)
