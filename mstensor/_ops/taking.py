"""Picks slices by a tensor of indices."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from mstensor._base.dtypes import KINDS, Array, int32, summed_in
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, broadcast, checked_axis, checked_shape, contiguous_strides, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Lookup, Primitive, TypeRule, zero_gradient
from mstensor._ops.counting import coordinates, position_type
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.reductions import ANY, LONGEST_SERIAL_SUM, reduce
from mstensor._ops.term import Term


class Bounds(NamedTuple):
    """The indices of an axis. With a `refusal`, which begins the message for a bad one, none counts from the end.

    A refusal that ends in a full stop is the whole message, of a check that is not about indices.
    """

    dim: int
    refusal: str = ""

    @property
    def least(self) -> int:
        return 0 if self.refusal else -self.dim

    def error(self, index: int) -> InvalidIndexError | InvalidValueError:
        if self.refusal.endswith("."):
            return InvalidValueError(self.refusal.removesuffix("."))
        start = self.refusal or "expected indices"
        return InvalidIndexError(f"{start} from {self.least} to {self.dim - 1}, got {index}")


def checked_positions(indices: Array, dim: int, refusal: str = "") -> Array:
    """Indices into an axis of length `dim`, counted from the front."""
    bounds = Bounds(dim, refusal)
    if indices.size:
        for extreme in (int(indices.min()), int(indices.max())):
            if not bounds.least <= extreme < dim:
                raise bounds.error(extreme)
    positions = indices.astype(np.intp)
    return np.where(positions < 0, positions + dim, positions)


def _take(axis: int, out: Array, x: Array, indices: Array) -> None:
    # The positions are checked, and NumPy's own checking mode would write through a temporary.
    np.take(x, checked_positions(indices, x.shape[axis]), axis, out, mode="clip")


def _check(bounds: Bounds, out: Array, indices: Array) -> None:
    np.copyto(out, checked_positions(indices, *bounds), "unsafe")


def _untake(axis: int, out: Array, slices: Array, indices: Array) -> None:
    positions = checked_positions(indices, out.shape[axis])
    totals = np.empty(out.shape) if out.dtype.kind == "f" and positions.size > LONGEST_SERIAL_SUM else out
    totals.fill(0)
    np.add.at(totals.swapaxes(0, axis), positions, slices.swapaxes(0, axis).astype(totals.dtype))
    np.copyto(out, totals)


# Inputs: a tensor and 1-d indices. Params: the axis.
TAKE = Primitive("take", _take, lambda g, node: (untake(g, node.inputs[1], node.params, node.inputs[0].shape),))
UNTAKE = Primitive("untake", _untake, lambda g, node: (take(g, node.inputs[1], node.params),))
# Params: the `Bounds`. The result is of the device's `position_type`.
POSITIONS = Primitive("positions", _check, zero_gradient)


@lru_cache(1024)
def lookup(bounds: Bounds, has_table: bool) -> Lookup:
    """What a plan may put in the place of a take from a vector, or else of `POSITIONS`, so that it fuses."""

    def pick(first: Array, indices: Array, out: Array) -> None:
        out[...] = as_strided(first, (bounds.dim,), (first.itemsize,))[checked_positions(indices, *bounds)]

    def check(indices: Array, out: Array) -> None:
        _check(bounds, out, indices)

    name, operands, numpy = (TAKE.name, "x indices", pick) if has_table else (POSITIONS.name, "indices", check)
    return Lookup(name, operands, "", TypeRule.SAME, "biuf", numpy, {}, zero_gradient, bounds.dim, bounds.least < 0)


def positions(indices: Node, dim: int, refusal: str = "") -> Node:
    """Indices into an axis of length `dim`, checked and counted from the front."""
    if indices.size and KINDS[indices.dtype] not in "iu":
        raise InvalidTypeError(f"expected integer indices, got {describe([indices])}")
    checked = Node(POSITIONS, (indices,), indices.shape, position_type(indices.device), indices.device)
    return checked.with_params(Bounds(dim, refusal))


def unless(is_bad: Node, message: str, x: Node) -> Node:
    """`x`. When it runs, it raises an `InvalidValueError` if any element of `is_bad` is true."""
    zero = positions(convert(reduce(ANY, is_bad, None, keepdims=False), int32), 1, f"{message}.")
    return (Term(x) + Term(convert(zero, x.dtype))).node


def take(x: Node, indices: Node, axis: int) -> Node:
    """Slices of `x` along an axis, which the shape of `indices` replaces."""
    common_device("take", [x, indices])
    axis = checked_axis(axis, len(x.shape))
    if indices.size and KINDS[indices.dtype] not in "iu":
        raise InvalidTypeError(f"take expected integer indices, got {describe([x, indices])}")
    if indices.size and not x.shape[axis]:
        raise InvalidIndexError(f"take expected elements along axis {axis}, got {describe([x, indices])}")
    shape = checked_shape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype)
    inputs = x, reshape(indices, (indices.size,))
    taken = Node(TAKE, inputs, with_dim(x.shape, axis, indices.size), x.dtype, x.device).with_params(axis)
    return reshape(taken, shape)


def take_along_axis(x: Node, indices: Node, axis: int) -> Node:
    """The element that each index names in its own line along an axis. The other axes broadcast."""
    device, axis = common_device("take_along_axis", [x, indices]), checked_axis(axis, len(x.shape))
    if len(indices.shape) != len(x.shape) or broadcast([with_dim(x.shape, axis, 1), indices.shape]) is None:
        raise InvalidValueError(
            f"take_along_axis expected one rank, and broadcasting but on axis {axis}, got {describe([x, indices])}"
        )
    strides = contiguous_strides(x.shape)
    places = Term(positions(indices, x.shape[axis])) * strides[axis]
    for other, stride in enumerate(strides):
        if other != axis and x.shape[other] != 1:
            places += Term(coordinates(x.shape, other, position_type(device), device)) * stride
    return take(reshape(x, (x.size,)), places.node, 0)


def untake(slices: Node, indices: Node, axis: int, shape: Shape) -> Node:
    """Zeros of `shape`, with each slice added where `take` would have found it."""
    if slices.size == 0:
        return filled(0, shape, slices.dtype, slices.device)
    wide = convert(slices, summed_in(slices.dtype))
    return convert(Node(UNTAKE, (wide, indices), shape, wide.dtype, wide.device).with_params(axis), slices.dtype)
