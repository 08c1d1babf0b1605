"""Resizing. The host works out which elements each result reads, and with what weights, one axis at a time."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import KINDS, Array, float32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axes, checked_shape, with_dim
from mstensor._ir.node import Node
from mstensor._models.importer.ops.quantization import codes
from mstensor._models.importer.rules import Floats, Ints, RuleContext, rule
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.interpolating import resampled
from mstensor._ops.rearranging import repeat
from mstensor._ops.term import Term

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda place: np.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Axis(NamedTuple):
    """An axis of `length` elements becomes one of `size`. The scale is `over / under`, which keeps ties exact."""

    length: int
    size: int
    over: float
    under: float
    roi: Floats

    def sources(self, mode: str) -> Array:
        """Where each result lies among the elements."""
        at, (start, end) = np.arange(self.size, dtype=np.float64), self.roi
        if mode == "align_corners":
            return at * (self.length - 1) / max(self.size - 1, 1)
        if mode == "tf_crop_and_resize":
            shares = at / (self.size - 1) if self.size > 1 else at + 0.5
            return (start + shares * (end - start)) * (self.length - 1)
        if mode == "pytorch_half_pixel" and self.size == 1:
            return at
        shift, back = {"asymmetric": (0, 0), "tf_half_pixel_for_nn": (0.5, 0)}.get(mode, (0.5, 0.5))
        if mode == "half_pixel_symmetric":
            back -= (self.length - self.size * self.under / self.over) / 2
        elif mode not in ("asymmetric", "tf_half_pixel_for_nn", "half_pixel", "pytorch_half_pixel"):
            raise InvalidValueError(f"expected one of ONNX's coordinate transformation modes, got {mode!r}")
        return (at + shift) * self.under / self.over - back


def cubic(distance: Array, a: float) -> Array:
    """The weight of an element at some distance, in Keys' cubic convolution."""
    near, far = ((a + 2) * distance - (a + 3)) * distance**2 + 1, a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _taps(axis: _Axis, sources: Array, a: float | None, antialias: int, exclude_outside: int) -> tuple[Array, Array]:
    """The positions and the weights, of shape (taps, results), of a linear filter or with `a` of a cubic one."""
    narrowing = min(axis.over / axis.under, 1) if antialias else 1
    reach = ceil((1 if a is None else 2) / narrowing)
    places = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
    distances = np.abs(places - sources) * narrowing
    weights = np.maximum(1 - distances, 0) if a is None else cubic(distances, a)
    if exclude_outside:
        weights = np.where((places < 0) | (places >= axis.length), 0, weights)
    totals = weights.sum(0)
    return np.clip(places, 0, axis.length - 1).astype(np.int64), weights / np.where(totals == 0, 1, totals)


def _axes(x: Node, named: Ints, roi: Floats, scales: Floats, sizes: Ints, policy: str) -> dict[int, _Axis]:
    given = sizes or scales
    if (
        (sizes and scales)
        or len(given) != len(named)
        or min(given, default=1) < 0
        or len(roi) not in (0, 2 * len(named))
    ):
        raise InvalidValueError(
            f"expected a scale or else a size for each of {len(named)} axes, got scales {scales} and sizes {sizes}"
        )
    lengths = [x.shape[each] for each in named]
    ratios = [(scale, 1.0) for scale in scales] or list(zip(sizes, lengths, strict=True))
    if scales:  # The product is rounded as in float32, where 0.6 times 5 is 3.
        sizes = tuple(int(np.float32(scale) * np.float32(n)) for scale, n in zip(scales, lengths, strict=True))
    elif policy != "stretch":
        over, under = {"not_larger": min, "not_smaller": max}[policy](ratios, key=lambda each: each[0] / each[1])
        ratios, sizes = [(over, under)] * len(named), tuple(int(n * over / under + 0.5) for n in lengths)
    return {
        axis: _Axis(lengths[at], sizes[at], *ratios[at], roi[at :: len(named)] or (0, 1))
        for at, axis in enumerate(named)
    }


@rule("Resize")
def _resize(
    context: RuleContext,
    x: Node,
    roi: Floats = (),
    scales: Floats = (),
    sizes: Ints = (),
    *,
    antialias: int = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Node:
    mapping, is_old = coordinate_transformation_mode, context.opset < 11
    if is_old:  # The scales are the second input, and there is one way to map coordinates.
        roi, scales, mapping = (), roi, "asymmetric"
    is_crop = mapping == "tf_crop_and_resize"
    found = _axes(x, checked_axes(axes, len(x.shape)), roi if is_crop else (), scales, sizes, keep_aspect_ratio_policy)
    shape = checked_shape([found[at].size if at in found else dim for at, dim in enumerate(x.shape)], x.dtype)
    x.device.check_size(shape, x.dtype)
    if 0 in shape:
        return filled(0, shape, x.dtype, x.device)
    wide = x.dtype if mode == "nearest" else summed_in(x.dtype) if KINDS[x.dtype] == "f" else float32
    result, outside = convert(x, wide), []
    # Axes that shrink come first, which leaves the others less to do.
    for at, axis in sorted(found.items(), key=lambda each: each[1].size / each[1].length):
        sources = axis.sources(mapping)
        if axis.size == axis.length and np.array_equal(sources, np.arange(axis.size)):
            continue
        if is_crop:
            is_outside = (sources < 0) | (sources > axis.length - 1)
            outside.append(context.node(is_outside.reshape(with_dim((1,) * len(shape), at, axis.size))))
        if mode == "nearest":
            rounding = ("ceil" if axis.over < axis.under else "floor") if is_old else nearest_mode
            places = np.clip(_ROUNDINGS[rounding](sources.astype(np.float32)), 0, axis.length - 1).astype(np.int64)
            result = _nearest(result, at, places)
        else:
            a = {"linear": None, "bilinear": None, "cubic": cubic_coeff_a}[mode]
            result = resampled(result, at, *_taps(axis, sources, a, antialias, exclude_outside))
    for each in outside:
        result = Term(each).where(Term(filled(extrapolation_value, (), wide, x.device)), Term(result)).node
    return convert(result, x.dtype) if wide is x.dtype or KINDS[x.dtype] == "f" else codes(Term(result), None, x.dtype)


def _nearest(x: Node, axis: int, places: Array) -> Node:
    count = places.size // x.shape[axis]
    if count and np.array_equal(places, np.arange(x.shape[axis]).repeat(count)):
        return repeat(x, count, axis)
    return resampled(x, axis, places[None], None)


@rule("Upsample")
def _upsample(
    context: RuleContext,
    x: Node,
    scales: Floats = (),
    *,
    mode: str = "nearest",
    height_scale: float = 1.0,
    width_scale: float = 1.0,
) -> Node:
    return _resize(context._replace(opset=10), x, scales or (1, 1, height_scale, width_scale), mode=mode)
