"""Resizing, one axis at a time. Which elements each result blends depends only on lengths, so the host works it out."""

from collections.abc import Sequence
from math import floor, inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array, from_numpy
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import ShapeLike, as_integers, checked_shape
from mstensor._ir.node import Node, leaf
from mstensor._ops.counting import position_type
from mstensor._ops.elementwise import convert, describe
from mstensor._ops.normalizing import float_type_of, widened
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.taking import take
from mstensor._ops.term import Term

# The number of axes that a mode resizes, or None for any.
_MODES = {
    "nearest": None,
    "nearest-exact": None,
    "area": None,
    "linear": 1,
    "bilinear": 2,
    "bicubic": 2,
    "trilinear": 3,
}


class _Axis(NamedTuple):
    length: int
    outputs: int
    step: float  # How far the source moves from one result to the next.


def resampled(x: Node, axis: int, indices: Array, weights: Array | None = None) -> Node:
    """For each column of `indices`, of shape (taps, outputs), the slices of `x` that it names, weighted and summed.

    Without weights there is one tap, and `x` keeps its type. With them it must hold floats.
    """
    indices = indices.astype(NUMPY_TYPES[position_type(x.device)])
    if weights is None:
        return take(x, _constant(indices.reshape(-1), x), axis)
    axis %= len(x.shape)
    along = weights.reshape(*indices.shape, *[1] * (len(x.shape) - axis - 1))
    factors, taps = Term(_constant(along.astype(NUMPY_TYPES[x.dtype]), x)), Term(take(x, _constant(indices, x), axis))
    # A tap without weight must not bring in its infinity or NaN.
    terms = factors * (taps if weights.all() else factors.equal(0).where(0, taps))
    return reduce(SUM, terms.node, axis, keepdims=False)


def _constant(array: Array, like: Node) -> Node:
    return leaf(like.device.upload(np.ascontiguousarray(array)), array.shape, from_numpy(array.dtype), like.device)


def interpolate(
    x: Node,
    size: ShapeLike | None,
    scale_factor: float | Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    recompute_scale_factor: bool | None,
    antialias: bool,
) -> Node:
    """The axes after the batch and the channels, resized as torch does it."""
    _check(x, mode, align_corners, antialias)
    axes = _axes(x, size, scale_factor, bool(recompute_scale_factor), bool(align_corners))
    checked_shape((*x.shape[:2], *(each.outputs for each in axes)), x.dtype)
    picks = mode.startswith("nearest")
    dtype = x.dtype if picks else float_type_of("interpolate", x)
    result = x if picks else widened(x, dtype).node
    # The axes that shrink most go first, so that no step is larger than both the input and the result.
    for at, axis in sorted(enumerate(axes, 2), key=lambda each: each[1].outputs / each[1].length):
        # A factor just above 1 keeps the length. In two of torch's modes it still stretches the elements.
        stretches = axis.step != 1 and mode in ("bicubic", "nearest-exact") and not antialias
        if axis.outputs == axis.length and not stretches:
            continue
        if picks:
            result = resampled(result, at, _nearest(axis, 0.5 if mode == "nearest-exact" else 0))
        elif mode == "area":
            result = resampled(result, at, *_area(axis))
        elif antialias:
            result = resampled(result, at, *_filtered(axis, mode == "bicubic"))
        else:
            result = resampled(result, at, *_blended(axis, mode == "bicubic", bool(align_corners)))
    return convert(result, dtype)


def _nearest(axis: _Axis, shift: float) -> Array:
    # In float32, as torch has it, since the rounding decides between two pixels.
    sources = (np.arange(axis.outputs, dtype=np.float32) + shift) * np.float32(axis.step)
    return np.minimum(sources.astype(np.int64), axis.length - 1)[None]


def _area(axis: _Axis) -> tuple[Array, Array]:
    edges = np.arange(axis.outputs + 1) * axis.length
    first, stop = edges[:-1] // axis.outputs, -(-edges[1:] // axis.outputs)
    indices = first + np.arange((stop - first).max())[:, None]
    return np.minimum(indices, axis.length - 1), (indices < stop) / (stop - first)


def _blended(axis: _Axis, is_cubic: bool, align_corners: bool) -> tuple[Array, Array]:
    """The two or four nearest elements. Past an end, that end repeats."""
    results = np.arange(axis.outputs)
    sources = results * axis.step if align_corners else (results + 0.5) * axis.step - 0.5
    indices = np.floor(sources).astype(np.int64) + (np.arange(-1, 3) if is_cubic else np.arange(2))[:, None]
    distances = np.abs(indices - sources)
    return indices.clip(0, axis.length - 1), _cubic(distances, -0.75) if is_cubic else 1 - distances


def _filtered(axis: _Axis, is_cubic: bool) -> tuple[Array, Array]:
    """Pillow's filter, which widens by the step when it shrinks, and is cut off at the ends."""
    widening = max(axis.step, 1)
    reach, centres = (2 if is_cubic else 1) * widening, (np.arange(axis.outputs) + 0.5) * axis.step
    first = np.maximum((centres - reach + 0.5).astype(np.int64), 0)
    stop = np.minimum((centres + reach + 0.5).astype(np.int64), axis.length)
    indices = first + np.arange(max((stop - first).max(), 1))[:, None]
    distances = np.abs(indices + 0.5 - centres) / widening
    weights = (_cubic(distances, -0.5) if is_cubic else np.maximum(1 - distances, 0)) * (indices < stop)
    sums = weights.sum(0)
    return np.minimum(indices, axis.length - 1), weights / np.where(sums == 0, 1, sums)


def _cubic(distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance < 1, near, np.where(distance < 2, a * (distance - 1) * (distance - 2) ** 2, 0))


def _axes(
    x: Node, size: ShapeLike | None, scale_factor: float | Sequence[float] | None, recompute: bool, align_corners: bool
) -> list[_Axis]:
    lengths = x.shape[2:]
    if (size is None) == (scale_factor is None):
        raise InvalidValueError(f"interpolate expected either size or scale_factor, got {size} and {scale_factor}")
    given = as_integers(size, "size") if size is not None else scale_factor
    numbers: list[Any] = list(given) if isinstance(given, Sequence) else [given]
    if len(numbers) not in (1, len(lengths)) or not all(
        isinstance(each, Real) and 0 < float(each) < inf for each in numbers
    ):
        raise InvalidValueError(
            f"interpolate expected one positive number, or one for each of the axes {lengths}, got {given!r}"
        )
    axes = []
    for length, number in zip(lengths, map(float, numbers * (len(lengths) // len(numbers))), strict=True):
        outputs = floor(number if size is not None else length * number)
        if not outputs:
            raise InvalidValueError(
                f"interpolate expected a scale_factor that leaves elements of {lengths}, got {given}"
            )
        if align_corners:
            step = (length - 1) / (outputs - 1) if outputs > 1 else 0
        else:
            step = length / outputs if size is not None or recompute else 1 / number
        axes.append(_Axis(length, outputs, step))
    return axes


def _check(x: Node, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode not in _MODES:
        raise InvalidValueError(f"interpolate expected one of the modes {', '.join(_MODES)}, got {mode!r}")
    rank = len(x.shape) - 2
    if rank < 1 or _MODES[mode] not in (None, rank) or 0 in x.shape[2:] or KINDS[x.dtype] == "c":
        raise InvalidValueError(
            f"interpolate expected real numbers of shape (batch, channels, ...), with {_MODES[mode] or '1 or more'} "
            f"further axes that have elements for the mode {mode!r}, got {describe([x])}"
        )
    if _MODES[mode] is None and (align_corners or antialias):
        raise InvalidValueError(
            f"interpolate expected a linear or cubic mode for align_corners or antialias, got {mode!r}"
        )
