"""Pools over any number of spatial axes."""

from __future__ import annotations

from math import prod

import numpy as np

from mstensor._base.dtypes import int32, int64, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, checked_shape, contiguous_strides
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._models.importer.ops.reductions import limits
from mstensor._models.importer.ops.windows import STILL, Placement, ends_of, placed, slides_of, spread
from mstensor._models.importer.rules import Ints, RuleContext, rule
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.indexing import Pick
from mstensor._ops.normalizing import widened
from mstensor._ops.norms import vector_norm
from mstensor._ops.pooling import MAX_POOL, SUM_POOL
from mstensor._ops.pooling import _pooled as pooled
from mstensor._ops.putting import assign
from mstensor._ops.rearranging import flattened, swap_axes
from mstensor._ops.reductions import MAX, MIN, mean, reduce
from mstensor._ops.statistics import root
from mstensor._ops.term import Term


def _pooled(op: Primitive, x: Node, placement: Placement) -> Node:
    """The last two axes at once, and then each of the others."""
    slides, size, _ = placement
    shape = checked_shape((*x.shape[:2], *size), x.dtype)
    if not x.size:
        return filled(0, shape, x.dtype, x.device)
    (down, across), area = [STILL, *slides][-2:], (1, *x.shape[2:])[-2:]
    planes = reshape(x, (x.shape[0], x.size // x.shape[0] // prod(area), *area))
    result = pooled(op, planes, (down, across), (1, *size)[-2:])
    for axis in reversed(range(len(slides) - 2)):
        inner = prod(size[axis + 1 :])
        lines = reshape(result, (1, prod(x.shape[: axis + 2]), x.shape[axis + 2], inner))
        result = pooled(op, lines, (slides[axis], STILL), (size[axis], inner))
    return reshape(result, shape)


@rule("MaxPool")
def _max_pool(
    context: RuleContext,
    x: Node,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    storage_order: int = 0,
    strides: Ints | None = None,
) -> Node | tuple[Node, Node]:
    placement = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    largest = _pooled(MAX_POOL, x, placement)
    return (largest, _first_largest(x, largest, placement, storage_order)) if context.wants(1) else largest


def _first_largest(x: Node, largest: Node, placement: Placement, is_column_major: int) -> Node:
    """Where in the flattened tensor each patch's first largest element stands."""
    area = x.shape[2:]

    def patches(pictures: Node, fill: float) -> Term:
        result = reshape(pictures, (prod(pictures.shape[:2]), 1, 1, prod(area)))
        for axis, (slide, outputs) in enumerate(zip(placement.slides, placement.size, strict=True)):
            planes, taps, done, _ = result.shape
            rest = prod(area[axis + 1 :])
            apart = spread(reshape(result, (planes, taps, done, area[axis], rest)), 3, slide, outputs, fill)
            result = reshape(swap_axes(apart, 2, 3), (planes, taps * slide.taps, done * outputs, rest))
        return Term(result)

    values = patches(x, limits(x)[0])
    places = patches(reshape(iota(prod(area), int32, x.device), (1, 1, *area)), prod(area))
    peaks = Term(reshape(largest, (prod(x.shape[:2]), 1, prod(placement.size), 1)))
    claims = values.equal(peaks).logical_or(values.isnan()).where(places, prod(area))
    first = Term(reshape(reduce(MIN, claims.node, 1, keepdims=False), largest.shape))
    if is_column_major:
        steps = zip(area, contiguous_strides(area), contiguous_strides(area[::-1])[::-1], strict=True)
        first, *others = (first.floor_divide(own).remainder(dim) * other for dim, own, other in steps)
        first = sum(others, first)
    planes = reshape(iota(prod(x.shape[:2]), int64, x.device), (*x.shape[:2], *[1] * len(area)))
    return (Term(planes) * prod(area) + first).node


@rule("AveragePool")
def average_pool(
    context: RuleContext,
    x: Node,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    """The mean of each patch.

    What `ceil_mode` adds past the padding does not count, as in PyTorch. With dilations, which PyTorch lacks, it counts
    as padding, as in ONNX's own test.
    """
    placement = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    totals = _pooled(SUM_POOL, convert(x, summed_in(x.dtype)), placement)
    counts, is_dilated = np.ones((), np.int64), max(dilations or [1]) > 1
    for length, slide, outputs, after in zip(x.shape[2:], *placement, strict=True):
        padded_end = slide.reach(outputs) if is_dilated else length + after
        low, high = (-slide.padding, padded_end) if count_include_pad else (0, length)
        starts = np.arange(outputs) * slide.stride - slide.padding
        first, stop = (np.clip(-((starts - end) // slide.dilation), 0, slide.taps) for end in (low, high))
        own = np.maximum(stop - first, 1)
        counts = counts[..., None] * (own[:1] if own.min() == own.max() else own)
    return convert((Term(totals) / Term(context.node(counts.astype(np.float32)))).node, x.dtype)


@rule("LpPool")
def _norm_pool(
    x: Node,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    p: float = 2,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    placement = placed(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    return convert(root(Term(_pooled(SUM_POOL, widened(x, x.dtype).abs().pow(p).node, placement)), p).node, x.dtype)


@rule("GlobalAveragePool")
def _global_average_pool(x: Node) -> Node:
    return mean(x, _spatial(x), keepdims=True)


@rule("GlobalMaxPool")
def _global_max_pool(x: Node) -> Node:
    return reduce(MAX, x, _spatial(x), keepdims=True)


@rule("GlobalLpPool")
def _global_norm_pool(x: Node, *, p: float = 2) -> Node:
    return convert(vector_norm(x, _spatial(x), True, p), x.dtype)


def _spatial(x: Node) -> Shape:
    if len(x.shape) < 2:
        raise InvalidValueError(f"expected a shape of (batch, channels, ...), got {describe([x])}")
    return tuple(range(2, len(x.shape)))


@rule("MaxUnpool")
def _max_unpool(
    x: Node,
    indices: Node,
    output_shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Node:
    before, after = ends_of(pads, len(kernel_shape))
    slides = slides_of(kernel_shape, strides, None, before)
    area = [each.reach(n) - each.padding - end for each, n, end in zip(slides, x.shape[2:], after, strict=True)]
    shape = checked_shape(output_shape or (*x.shape[:2], *area), x.dtype)
    zeros = filled(0, (prod(shape),), x.dtype, x.device)
    return reshape(assign(zeros, (Pick.INDICES,), flattened(x), flattened(indices)), shape)
