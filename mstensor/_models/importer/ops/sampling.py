"""Ops that read pictures between their pixels, at places that tensors give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce as fold_left
from itertools import product
from math import prod
from typing import NamedTuple

from mstensor._base.dtypes import int32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, checked_shape, contiguous_strides, reshaped
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.convolution import check_kernels, with_bias
from mstensor._models.importer.ops.windows import placed
from mstensor._models.importer.rules import Ints, RuleContext, rule
from mstensor._ops.counting import coordinates
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import index
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import permute
from mstensor._ops.rearranging import expand, move_axes, unstack
from mstensor._ops.reductions import MAX, reduce
from mstensor._ops.taking import positions, take
from mstensor._ops.term import Term

_KEYS_A = -0.75


class _Tap(NamedTuple):
    """Along one axis: a whole-numbered float position, which may lie outside the picture, and its weight."""

    place: Term
    weight: Term | float


def _linear(place: Term) -> list[_Tap]:
    low = place.floor()
    return [_Tap(low, 1 - (place - low)), _Tap(low + 1, place - low)]


def _cubic(place: Term) -> list[_Tap]:
    def near(distance: Term) -> Term:
        return (distance * (_KEYS_A + 2) - (_KEYS_A + 3)) * distance.square() + 1

    def far(distance: Term) -> Term:
        return (((distance - 5) * distance + 8) * distance - 4) * _KEYS_A

    low = place.floor()
    share = place - low
    weights = far(share + 1), near(share), near(1 - share), far(2 - share)
    return [_Tap(low + step, weight) for step, weight in enumerate(weights, -1)]


def _weighted(x: Node, pictures: Term, axes: Sequence[Sequence[_Tap]]) -> Iterator[Term]:
    """For each corner, its pixels times their weights, with the channels last. Outside a picture they are 0."""
    area = x.shape[2:]
    rows = reshape(move_axes(convert(x, summed_in(x.dtype)), 1, -1), (x.shape[0] * prod(area), x.shape[1]))
    for corner in product(*axes):
        places, weight, tests = pictures * prod(area), Term(filled(1, (), rows.dtype, x.device)), []
        for (place, share), length, stride in zip(corner, area, contiguous_strides(area), strict=True):
            tests.append(place.greater_equal(0).logical_and(place.less(length)))
            places = places + Term(convert(tests[-1].where(place, 0).node, int32)) * stride
            weight = weight * share
        is_inside = Term(expand(fold_left(lambda a, b: a.logical_and(b), tests).node, -1))
        yield is_inside.where(Term(take(rows, places.node, 0)) * Term(expand(weight.node, -1)), 0)


def _sum(terms: Iterator[Term]) -> Term:
    return sum(terms, next(terms))


def _counting(shape: Shape, axis: int, like: Node) -> Term:
    return Term(coordinates(shape, axis, like.dtype, like.device))


@rule("GridSample")
def _grid_sample(
    x: Node, grid: Node, *, align_corners: int = 0, mode: str = "linear", padding_mode: str = "zeros"
) -> Node:
    area = x.shape[2:]
    if len(grid.shape) != len(x.shape) or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(area)):
        raise InvalidValueError(
            f"expected a grid of {len(area)} coordinates for each picture, got {describe([x, grid])}"
        )
    if padding_mode not in ("zeros", "border", "reflection"):
        raise InvalidValueError(f"expected zeros, border or reflection as padding_mode, got {padding_mode!r}")
    taps_of = {"nearest": lambda place: [_Tap(place.round(), 1.0)], "linear": _linear, "cubic": _cubic}
    taps = taps_of[mode.removeprefix("bi")]

    def within(place: Term, length: int) -> Term:
        if padding_mode == "reflection" and (span := length - align_corners):
            edge = 0 if align_corners else 0.5
            place = span - ((place + edge).remainder(2 * span) - span).abs() - edge
        return place if padding_mode == "zeros" else place.maximum(0).minimum(length - 1)

    axes = []
    for length, along in zip(area, unstack(convert(grid, summed_in(grid.dtype)), -1)[::-1], strict=True):
        place = (Term(along) + 1) / 2 * (length - 1) if align_corners else ((Term(along) + 1) * length - 1) / 2
        if taps is _cubic:  # Its four taps are each brought into the picture, and the place between them is not.
            axes.append([_Tap(within(each.place, length), each.weight) for each in taps(place)])
        else:
            axes.append(taps(within(place, length)))
    pictures = Term(coordinates(grid.shape[:-1], 0, int32, x.device))
    return convert(move_axes(_sum(_weighted(x, pictures, axes)).node, -1, 1), x.dtype)


@rule("AffineGrid")
def _affine_grid(context: RuleContext, theta: Node, size: Ints, *, align_corners: int = 0) -> Node:
    """An axis of one pixel lies at 0, as in PyTorch, where ONNX's definition divides by zero."""
    area, wide = size[2:], summed_in(theta.dtype)
    if not area or theta.shape != (size[0], len(area), len(area) + 1):
        raise InvalidValueError(f"expected an affine matrix for each picture of {size}, got {describe([theta])}")
    shape = checked_shape((size[0], *area, len(area)), wide)
    *columns, result = (Term(expand(each, range(1, 1 + len(area)))) for each in unstack(convert(theta, wide), -1))
    for axis, (length, column) in enumerate(zip(area, columns[::-1], strict=True), 1):
        doubled = Term(coordinates(shape, axis, wide, context.device)) * 2 + (1 - length)
        result = result + column * (doubled / max(length - align_corners, 1))
    return convert(result.node, theta.dtype, shape)


@rule("RoiAlign")
def _align_regions(
    context: RuleContext,
    x: Node,
    regions: Node,
    pictures: Node,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Node:
    (count,), (_, channels, *area) = pictures.shape, x.shape
    if regions.shape != (count, 4) or len(area) != 2 or mode not in ("avg", "max"):
        raise InvalidValueError(f"expected pictures and {count} regions of 4 numbers, got {describe([x, regions])}")
    shape, wide = (count, output_height, output_width), summed_in(x.dtype)
    if not count:
        return filled(0, (count, channels, *shape[1:]), x.dtype, x.device)
    default = "half_pixel" if context.opset >= 16 else "output_half_pixel"
    shift = {"half_pixel": 0.5, "output_half_pixel": 0}[coordinate_transformation_mode or default]
    corners = Term(reshape(convert(regions, wide), (count, 1, 1, 4))) * spatial_scale - shift
    left, top, right, bottom = map(Term, unstack(corners.node, -1))
    samples, counts = [], []
    for axis, start, end in ((1, top, bottom), (2, left, right)):
        step = (end - start if shift else (end - start).maximum(1)) / shape[axis]
        own = Term(filled(sampling_ratio, (count, 1, 1), wide, x.device)) if sampling_ratio > 0 else step.ceil()
        most = sampling_ratio if sampling_ratio > 0 else int(context.runtime.read(reduce(MAX, own.node, None, False)))
        first = start + _counting(shape, axis, corners.node) * step
        samples.append(
            [
                _roi_sample(first + (at + 0.5) * step / own, own.greater(at), area[axis - 1])
                for at in range(max(most, 1))
            ]
        )
        counts.append(own.maximum(1))
    which = Term(reshape(convert(positions(pictures, x.shape[0]), int32), (count, 1, 1)))
    result = None
    for (is_row, down), (is_column, across) in product(*samples):
        parts = _weighted(x, which, [down, across])
        if result is None:
            result = _sum(parts) if mode == "avg" else fold_left(lambda a, b: a.maximum(b), parts)
        elif mode == "avg":
            result = result + _sum(parts)
        else:
            largest = fold_left(lambda a, b: a.maximum(b), parts, result)
            result = Term(expand(is_row.logical_and(is_column).node, -1)).where(largest, result)
        result = Term(context.node(context.runtime.carried([result.node])[0]))
    assert result is not None
    result = result / Term(expand((counts[0] * counts[1]).node, -1)) if mode == "avg" else result
    return convert(move_axes(result.node, -1, 1), x.dtype)


def _roi_sample(place: Term, exists: Term, length: int) -> tuple[Term, list[_Tap]]:
    """A sample up to a pixel outside the picture reads its edge, and one further out reads 0."""
    is_near = exists.logical_and(place.greater_equal(-1)).logical_and(place.less_equal(length))
    return exists, _linear(is_near.where(place.maximum(0).minimum(length - 1), -2))


@rule("DeformConv")
def _convolve_deformed(
    x: Node,
    weight: Node,
    offset: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    *,
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    offset_group: int = 1,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    check_kernels(x, weight, weight.shape[1] * group, group, kernel_shape)
    (batch, channels, *area), (count, depth, *taps), wide = x.shape, weight.shape, summed_in(x.dtype)
    slides, size, _ = placed(tuple(area), tuple(taps), strides, dilations, pads)
    sets, rank = batch * offset_group, len(area)
    if offset.shape != (batch, offset_group * prod(taps) * rank, *size):
        raise InvalidValueError(f"expected {rank} offsets for each tap at each of {size} places, got {offset.shape}")
    shape = sets, prod(taps), prod(size)
    offsets, axes = reshape(convert(offset, wide), (sets, prod(taps), rank, prod(size))), []
    for axis, slide in enumerate(slides):
        tap, output = (convert(_counting(dims, axis, offsets).node, wide, dims) for dims in (tuple(taps), size))
        usual = (
            Term(reshape(tap, (tap.size, 1))) * slide.dilation + Term(reshape(output, (output.size,))) * slide.stride
        )
        axes.append(_linear(usual - slide.padding + Term(index(offsets, (..., axis, slice(None))))))
    pictures = reshape(x, reshaped(x.shape, (sets, channels // offset_group, *area), x.dtype))
    patches = _sum(_weighted(pictures, Term(coordinates(shape, 0, int32, x.device)), axes))
    if mask is not None:
        patches = patches * Term(reshape(convert(mask, wide), reshaped(mask.shape, (*shape, 1), wide)))
    columns = reshape(permute(patches.node, (0, 3, 1, 2)), (batch, group, depth * prod(taps), prod(size)))
    kernels = reshape(convert(weight, wide), (group, count // group, depth * prod(taps)))
    return convert(with_bias(reshape(matmul(kernels, columns), (batch, count, *size)), bias), x.dtype)
