"""Ops that ask for a shape, or move elements by a pattern that their settings fix."""

from __future__ import annotations

from itertools import accumulate, pairwise
from math import prod

import numpy as np

from mstensor._base.dtypes import Array, bool_
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import broadcast, checked_axes, checked_axis, checked_shape, reshaped
from mstensor._ir.node import Node, reshape
from mstensor._ir.spec import Spec
from mstensor._models.importer.rules import Ints, RuleContext, rule
from mstensor._models.importer.values import Value
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along, index
from mstensor._ops.movement import concat, permute
from mstensor._ops.padding import pad
from mstensor._ops.rearranging import expand, squeeze, tile, triangle
from mstensor._ops.term import Term


@rule("Identity")
def _identity(x: Value) -> Value:
    return x


@rule("Shape")
def _shape(x: Spec, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@rule("Size")
def _size(x: Spec) -> Array:
    return np.array(x.size, np.int64)


@rule("Reshape")
def reshape_to(x: Node, shape: Ints, *, allowzero: int = 0) -> Node:
    """A length of -1 is inferred, and one of 0 is the axis's own."""
    if not allowzero and 0 in shape:
        if 0 in shape[len(x.shape) :]:
            raise InvalidValueError(f"expected a 0 only for an axis of {x.shape}, got the shape {shape}")
        # The copied axes are left out, as one of length 0 would hide what -1 stands for.
        copied = {at: x.shape[at] for at, dim in enumerate(shape) if not dim}
        if not all(copied.values()):
            others = tuple(dim for at, dim in enumerate(x.shape) if at not in copied)
            if -1 in shape:
                rest = iter(reshaped(others, [dim for dim in shape if dim], x.dtype))
                shape = tuple(next(rest) if dim else 0 for dim in shape)
        shape = tuple(copied.get(at, dim) for at, dim in enumerate(shape))
    return reshape(x, reshaped(x.shape, shape, x.dtype))


@rule("Flatten")
def _flatten(x: Node, *, axis: int = 1) -> Node:
    at = axis if axis == len(x.shape) else checked_axis(axis, len(x.shape))
    return reshape(x, (prod(x.shape[:at]), prod(x.shape[at:])))


@rule("Squeeze")
def _squeeze(x: Node, axes: Ints | None = None) -> Node:
    return squeeze(x, axes)


@rule("Unsqueeze")
def _unsqueeze(x: Node, axes: Ints) -> Node:
    return expand(x, axes)


@rule("Transpose")
def _transpose(x: Node, *, perm: Ints | None = None) -> Node:
    return permute(x, range(len(x.shape))[::-1] if perm is None else perm)


@rule("Expand")
def _expand(x: Node, shape: Ints) -> Node:
    dims = broadcast([x.shape, checked_shape(shape, x.dtype)])
    if dims is None:
        raise InvalidValueError(f"expected a shape that broadcasts with {x.shape}, got {shape}")
    return convert(x, x.dtype, checked_shape(dims, x.dtype))


@rule("Tile")
def _tile(x: Node, repeats: Ints) -> Node:
    if len(repeats) != len(x.shape):
        raise InvalidValueError(f"expected a count for each axis of {x.shape}, got {repeats}")
    return tile(x, repeats)


@rule("Concat")
def _concat(*parts: Node, axis: int = 1) -> Node:
    # As in ONNX Runtime, a part without elements need not fit the others. Exporters write an empty cache so.
    kept = [each for each in parts if each.size] or list(parts)
    if len(kept) == 1:
        checked_axis(axis, len(kept[0].shape))
        return kept[0]
    return concat(kept, axis)


@rule("Split")
def _split(
    context: RuleContext, x: Node, split: Ints | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> tuple[Node, ...]:
    length, count = x.shape[checked_axis(axis, len(x.shape))], len(context.outputs)
    if not split:
        if num_outputs is None and length % count:
            raise InvalidValueError(f"expected a length that {count} equal parts make up, got {length}")
        each = -(-length // count)
        split = tuple(min(max(length - at * each, 0), each) for at in range(count))
    if len(split) != count:
        raise InvalidValueError(f"expected a length for each of {count} outputs, got {split}")
    return tuple(pieces(x, split, axis))


def pieces(x: Node, lengths: Ints, axis: int) -> list[Node]:
    """`x` cut along an axis."""
    length = x.shape[checked_axis(axis, len(x.shape))]
    if sum(lengths) != length or min(lengths, default=0) < 0:
        raise InvalidValueError(f"expected lengths that add up to {length}, got {lengths}")
    return [along(x, axis, start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]


@rule("Slice")
def _slice(x: Node, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Node:
    key = [slice(None)] * len(x.shape)
    named = checked_axes(range(len(starts)) if axes is None else axes, len(x.shape))
    for axis, start, end, step in zip(named, starts, ends, steps or (1,) * len(starts), strict=True):
        # Going backwards from before the axis starts at its first element, where Python would give none.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return index(x, tuple(key))


@rule("Pad")
def _pad(
    x: Node,
    pads: Ints,
    fill: Value = None,
    axes: Ints | None = None,
    *,
    mode: str = "constant",
    value: float = 0.0,
) -> Node:
    named = checked_axes(axes, len(x.shape))
    if len(pads) != 2 * len(named):
        raise InvalidValueError(f"expected two pads for each of {len(named)} axes, got {pads}")
    widths = [(0, 0)] * len(x.shape)
    for axis, before, after in zip(named, pads, pads[len(named) :], strict=False):
        widths[axis] = before, after
    if isinstance(fill, Node):
        return padded_with(x, widths, reshape(fill, ())) if mode == "constant" else padded(x, widths, mode)
    return padded(x, widths, mode, fill.item() if isinstance(fill, np.ndarray) and fill.size else value)


def padded(x: Node, widths: list[tuple[int, int]], mode: str = "constant", value: float = 0) -> Node:
    """`x` with elements before and after each axis. A negative width takes elements away."""
    if not any(map(any, widths)):
        return x
    shape = checked_shape([dim + sum(each) for dim, each in zip(x.shape, widths, strict=True)], x.dtype)
    if any(min(each) < -dim for dim, each in zip(x.shape, widths, strict=True)):
        return filled(value, shape, x.dtype, x.device)
    kept = [slice(max(-before, 0), dim + min(after, 0)) for dim, (before, after) in zip(x.shape, widths, strict=True)]
    added = [(max(before, 0), max(after, 0)) for before, after in widths]
    x = index(x, tuple(kept))
    return pad(x, added, mode, value) if any(map(any, added)) else x


def padded_with(x: Node, widths: list[tuple[int, int]], fill: Node) -> Node:
    """`padded`, with a value that is a tensor."""
    is_inside = padded(filled(True, x.shape, bool_, x.device), widths)
    return Term(is_inside).where(Term(padded(x, widths)), Term(fill)).node


@rule("Trilu")
def _triangle(x: Node, k: int = 0, *, upper: int = 1) -> Node:
    return triangle(x, k, not upper)


@rule("DepthToSpace")
def _depth_to_space(x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    batch, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    dims, order = {"DCR": ((*block, depth), (0, 3, 4, 1, 5, 2)), "CRD": ((depth, *block), (0, 1, 4, 2, 5, 3))}[mode]
    apart = reshape(x, reshaped(x.shape, (batch, *dims, height, width), x.dtype))
    return reshape(permute(apart, order), (batch, depth, height * blocksize, width * blocksize))


@rule("SpaceToDepth")
def _space_to_depth(x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    apart = reshape(x, reshaped(x.shape, (batch, channels, rows, blocksize, columns, blocksize), x.dtype))
    moved = permute(apart, {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode])
    return reshape(moved, (batch, channels * blocksize**2, rows, columns))
