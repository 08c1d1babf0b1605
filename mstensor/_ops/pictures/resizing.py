"""Resizes on the host. Only the part of a picture that will show is worth the work."""

from math import ceil, floor

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.extras import require
from mstensor._ops.pictures.pixels import Pixels
from mstensor._ops.pictures.resampling import Filter, ResizedAxis, goes_down_first

# OpenCV resizes only whole pictures. It is the quicker way until this many times the kept pixels are thrown away.
_MOST_WASTE = 8


def resized(pixels: Pixels, across: ResizedAxis, down: ResizedAxis, resize: Filter) -> Pixels:
    """The kept part of the resized picture."""
    if resize.antialiases:
        return _by_pillow(pixels, across, down, resize)
    if across.scaled * down.scaled > _MOST_WASTE * across.kept * down.kept:
        return Pixels(_by_taps(pixels.array, across, down, resize), pixels.is_bgr)
    cv2 = require("cv2", "vision")
    method = cv2.INTER_CUBIC if resize.is_cubic else cv2.INTER_LINEAR
    whole = np.atleast_3d(cv2.resize(pixels.array, (across.scaled, down.scaled), interpolation=method))
    return Pixels(whole[down.skipped :, across.skipped :][: down.kept, : across.kept], pixels.is_bgr)


def _by_pillow(pixels: Pixels, across: ResizedAxis, down: ResizedAxis, resize: Filter) -> Pixels:
    pillow = require("PIL.Image", "vision")
    (columns, left, right), (rows, top, bottom) = (_window(axis, resize) for axis in (across, down))
    window = Pixels(pixels.array[rows, columns], pixels.is_bgr)
    if window.channels == 4:  # Pillow would weigh the colours by their alpha.
        window = Pixels(window.rgb())
    image = pillow.fromarray(window.array[:, :, 0] if window.channels == 1 else window.array)
    method = pillow.Resampling.BICUBIC if resize.is_cubic else pillow.Resampling.BILINEAR
    # One pass at a time, since Pillow would choose their order by the window and not by the picture.
    if goes_down_first(across, down):
        image = image.resize((image.width, down.kept), method, (0, top, image.width, bottom))
        top, bottom = 0, down.kept
    else:
        image = image.resize((across.kept, image.height), method, (left, 0, right, image.height))
        left, right = 0, across.kept
    kept = image.resize((across.kept, down.kept), method, (left, top, right, bottom))
    return Pixels(np.atleast_3d(np.asarray(kept)), window.is_bgr)


def _window(axis: ResizedAxis, resize: Filter) -> tuple[slice, float, float]:
    """The source pixels that the kept part reads, and where among them it starts and ends."""
    start, stop = (at * axis.length / axis.scaled for at in (axis.skipped, axis.skipped + axis.kept))
    first = max(0, floor(start - resize.reach(axis)))
    return slice(first, ceil(stop + resize.reach(axis))), start - first, stop - first


def _by_taps(array: Array, across: ResizedAxis, down: ResizedAxis, resize: Filter) -> Array:
    columns, rows = resize.taps(across), resize.taps(down)
    total = np.zeros((down.kept, across.kept, array.shape[2]), np.float32)
    for y, y_weight in zip(rows.positions.T, rows.weights.T, strict=True):
        for x, x_weight in zip(columns.positions.T, columns.weights.T, strict=True):
            total += array[y[:, None], x] * np.outer(y_weight, x_weight)[:, :, None]
    return total.round().clip(0, 255).astype(np.uint8)
