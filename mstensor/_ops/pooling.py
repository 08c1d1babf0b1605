"""The largest or the mean of each patch of a picture."""

from itertools import product
from math import inf, prod

import numpy as np

from mstensor._base.dtypes import KINDS, Array, float32, int64, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, ShapeLike, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ops.counting import iota, position_type
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.movement import permute
from mstensor._ops.reductions import LONGEST_SERIAL_SUM, MIN, SUM, reduce
from mstensor._ops.sliding import Slide, Sliding, as_batch, as_pair, fold, output_size, patches_shape, unfold
from mstensor._ops.term import Term

_BAND_BYTES = 512 << 10
_STILL = Slide(taps=1, stride=1, padding=0, dilation=1)


def _pool(combine: np.ufunc, start: float, sliding: Sliding, out: Array, x: Array) -> None:
    """Down and then across, which takes a step for each row and each column of taps, not for each tap."""
    planes, results = x.reshape(-1, *x.shape[2:]), out.reshape(-1, *out.shape[2:])
    downs, acrosses = (list(each) for each in map(Slide.overlaps, sliding, x.shape[2:], out.shape[2:]))
    step = max(_BAND_BYTES // planes[0].nbytes, 1)
    for at in range(0, len(planes), step):
        band, result = planes[at : at + step], results[at : at + step]
        strips = np.full(with_dim(band.shape, 1, out.shape[2]), start, x.dtype)
        for _, outputs, read in downs:
            combine(strips[:, outputs], band[:, read], out=strips[:, outputs])
        result.fill(start)
        for _, outputs, read in acrosses:
            combine(result[..., outputs], strips[..., read], out=result[..., outputs])


def _largest(sliding: Sliding, out: Array, x: Array) -> None:
    _pool(np.maximum, -inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min, sliding, out, x)


def _as_patch(pictures: Node) -> Node:
    """Pooled pictures in a shape that broadcasts over their patches."""
    batch, channels, *size = pictures.shape
    return reshape(permute(pictures, (1, 0, 2, 3)), (channels, 1, 1, batch, *size))


def _first_largest(x: Node, sliding: Sliding, largest: Node) -> tuple[Term, Term]:
    """The position in its plane of each element of the patches, and of the first largest one of each patch."""
    size, area = largest.shape[2:], prod(x.shape[2:])
    plane = reshape(iota(area, position_type(x.device), x.device), (1, 1, *x.shape[2:]))
    places, patches = Term(unfold(plane, sliding, size, area)), Term(unfold(x, sliding, size))
    claims = patches.equal(Term(_as_patch(largest))).bitwise_or(patches.isnan()).where(places, area)
    return places, Term(reduce(MIN, claims.node, (1, 2), keepdims=True))


def _largest_gradient(g: Node, node: Node) -> tuple[Node]:
    (x,), sliding, wide = node.inputs, node.params, convert(g, summed_in(g.dtype))
    if UNPOOL in x.device.fusing.backward:
        inputs = convert(x, wide.dtype), convert(node, wide.dtype), wide
        return (Node(UNPOOL, inputs, x.shape, wide.dtype, x.device).with_params(sliding),)
    places, first = _first_largest(x, sliding, node)
    return (fold(places.equal(first).where(Term(_as_patch(wide)), 0).node, sliding, x.shape),)


def _unpool(sliding: Sliding, out: Array, x: Array, largest: Array, g: Array) -> None:
    out.fill(0)
    is_open = np.ones(g.shape, bool)
    for (_, to_rows, rows), (_, to_columns, columns) in product(
        *map(Slide.overlaps, sliding, x.shape[2:], g.shape[2:])
    ):
        seen, own = x[..., rows, columns], (..., to_rows, to_columns)
        wins = ((seen == largest[own]) | np.isnan(seen)) & is_open[own]
        is_open[own] ^= wins
        out[..., rows, columns] += np.where(wins, g[own], 0)


def _unpooling_gradient(of_x: Node, node: Node) -> tuple[None, None, Node]:
    (x, largest, g), sliding = node.inputs, node.params
    places, first = _first_largest(x, sliding, largest)
    picked = reduce(SUM, places.equal(first).where(Term(unfold(of_x, sliding, g.shape[2:])), 0).node, (1, 2), False)
    return None, None, permute(picked, (1, 0, 2, 3))


def _sum_gradient(g: Node, node: Node) -> tuple[Node]:
    shape = node.inputs[0].shape
    return (fold(convert(_as_patch(g), g.dtype, patches_shape(shape, node.params, g.shape[2:])), node.params, shape),)


# The input is pictures. Params: the sliding. Padding takes no part.
MAX_POOL = Primitive("max_pool2d", _largest, _largest_gradient)
SUM_POOL = Primitive("avg_pool2d", lambda sliding, out, x: _pool(np.add, 0, sliding, out, x), _sum_gradient)
# The gradient of `MAX_POOL`, without stored patches. Inputs: its input, its result, and the gradient of that.
UNPOOL = Primitive("max_pool2d_gradient", _unpool, _unpooling_gradient)


def max_pool2d(
    x: Node, kernel: ShapeLike, stride: ShapeLike | None, padding: ShapeLike, dilation: ShapeLike, ceil_mode: bool
) -> Node:
    """The largest element of each patch, or NaN if it has one."""
    pictures, sliding = _checked(MAX_POOL.name, x, kernel, stride, padding, dilation)
    result = _pooled(MAX_POOL, pictures, sliding, output_size(MAX_POOL.name, x, sliding, ceil_mode))
    return reshape(result, result.shape[-len(x.shape) :])


def max_pool2d_with_indices(
    x: Node, kernel: ShapeLike, stride: ShapeLike | None, padding: ShapeLike, dilation: ShapeLike, ceil_mode: bool
) -> list[Node]:
    """`max_pool2d`, and where each result stands in its flattened plane."""
    largest = max_pool2d(x, kernel, stride, padding, dilation, ceil_mode)
    pictures, sliding = _checked(MAX_POOL.name, x, kernel, stride, padding, dilation)
    _, first = _first_largest(pictures, sliding, as_batch(MAX_POOL.name, largest))
    return [largest, convert(reshape(permute(first.node, (3, 0, 1, 2, 4, 5)), largest.shape), int64)]


def avg_pool2d(
    x: Node,
    kernel: ShapeLike,
    stride: ShapeLike | None,
    padding: ShapeLike,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None,
) -> Node:
    """The mean of each patch. Integers give float32."""
    pictures, sliding = _checked(SUM_POOL.name, x, kernel, stride, padding, 1)
    if divisor is not None and (not isinstance(divisor, int | np.integer) or not divisor):
        raise InvalidValueError(f"avg_pool2d expected an integer other than 0 as divisor_override, got {divisor!r}")
    dtype = x.dtype if KINDS[x.dtype] == "f" else float32
    size = output_size(SUM_POOL.name, x, sliding, ceil_mode)
    totals = _pooled(SUM_POOL, convert(pictures, summed_in(dtype)), sliding, size)
    mean = Term(totals) / (float(divisor) if divisor else _counts(pictures, sliding, totals, count_include_pad))
    return reshape(convert(mean.node, dtype), totals.shape[-len(x.shape) :])


def _counts(x: Node, sliding: Sliding, totals: Node, with_padding: bool) -> Term | float:
    """How many elements each patch has. What rounding up adds past the padding never counts."""
    down, across = (each._replace(padding=0) for each in sliding) if with_padding else sliding
    area = [length + 2 * each.padding * with_padding for each, length in zip(sliding, x.shape[2:], strict=True)]
    size = totals.shape[2:]
    if all(
        not each.padding and each.reach(n) <= length for each, n, length in zip((down, across), size, area, strict=True)
    ):
        return float(down.taps * across.taps)
    return Term(_pooled(SUM_POOL, filled(1, (1, 1, *area), totals.dtype, x.device), (down, across), size))


def _pooled(op: Primitive, x: Node, sliding: Sliding, size: Shape) -> Node:
    down, across = sliding
    if down.taps * across.taps > LONGEST_SERIAL_SUM and min(down.taps, across.taps) > 1:
        # Across first, so that the first of equal maxima is still the one in row-major order.
        x, sliding = _pooled(op, x, (_STILL, across), (x.shape[2], size[1])), (down, _STILL)
    return Node(op, (x,), (*x.shape[:2], *size), x.dtype, x.device).with_params(sliding)


def _checked(
    name: str, x: Node, kernel: ShapeLike, stride: ShapeLike | None, padding: ShapeLike, dilation: ShapeLike
) -> tuple[Node, Sliding]:
    if KINDS[x.dtype] not in "iuf":
        raise InvalidTypeError(f"{name} expected integers or floats, got {describe([x])}")
    taps = as_pair(name, "kernel_size", kernel, 1)
    strides = taps if stride is None else as_pair(name, "stride", stride, 1)
    down, across = map(
        Slide, taps, strides, as_pair(name, "padding", padding, 0), as_pair(name, "dilation", dilation, 1)
    )
    if any(2 * each.padding > each.span for each in (down, across)):
        raise InvalidValueError(f"{name} expected padding of at most half the kernel {taps}, got {padding}")
    return as_batch(name, x), (down, across)
