"""Ops that read or write elements by tensors of indices."""

from __future__ import annotations

from math import prod
from operator import gt

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, int32, int64, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, checked_axis, checked_shape, contiguous_strides, reshaped, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.rules import RuleContext, rule
from mstensor._models.importer.values import Value
from mstensor._ops.counting import coordinates, iota, position_type
from mstensor._ops.elementwise import convert, describe, elementwise, filled
from mstensor._ops.indexing import Pick, along, flat_positions, index
from mstensor._ops.movement import concat
from mstensor._ops.putting import assign
from mstensor._ops.rearranging import expand, flattened, move_axes, unstack
from mstensor._ops.sorting import ranking
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.taking import checked_positions, positions, take, take_along_axis, untake
from mstensor._ops.term import Term

_COMBINERS = {"add": "add", "mean": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


@rule("Gather")
def gather(context: RuleContext, x: Node, indices: Value, *, axis: int = 0) -> Node:
    """Slices along an axis. Known indices in a row are a window, which costs no copy."""
    axis = checked_axis(axis, len(x.shape))
    if not isinstance(indices, np.ndarray) or not indices.size or indices.dtype.kind not in "iu":
        return take(x, context.node(indices), axis)
    places = checked_positions(indices, x.shape[axis])
    first = int(places.flat[0])
    if places.size > 1 and not np.array_equal(places.reshape(-1), np.arange(first, first + places.size)):
        return take(x, context.node(places.astype(NUMPY_TYPES[position_type(x.device)])), axis)
    shape = checked_shape((*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]), x.dtype)
    return reshape(along(x, axis, first, first + places.size), shape)


def _element_positions(shape: Shape, indices: Node, axis: int) -> Node:
    """Where in a flattened tensor each index points, within its own line along an axis."""
    axis = checked_axis(axis, len(shape))
    if len(indices.shape) != len(shape) or any(map(gt, with_dim(indices.shape, axis, 0), shape)):
        raise InvalidValueError(f"expected indices within {shape} but on axis {axis}, got {describe([indices])}")
    strides, device = contiguous_strides(shape), indices.device
    places = Term(positions(indices, shape[axis])) * strides[axis]
    for other, stride in enumerate(strides):
        if other != axis and indices.shape[other] > 1:
            places = places + Term(coordinates(indices.shape, other, position_type(device), device)) * stride
    return places.node


def _tuple_positions(dims: Shape, indices: Node, batch: int = 0) -> Node:
    """Where among the flattened `dims` each tuple on the last axis points. It leaves out the first `batch` axes."""
    strides, device, outer = contiguous_strides(dims), indices.device, indices.shape[:-1]
    if len(dims) != batch + indices.shape[-1] or dims[:batch] != outer[:batch]:
        raise InvalidValueError(f"expected indices for at most the axes {dims}, got {describe([indices])}")
    if len(dims) == batch:
        places = Term(filled(0, outer, position_type(device), device))
    else:
        places = Term(flat_positions(unstack(indices, -1), dims[batch:], strides[batch:]))
    for axis in range(batch):
        places = places + Term(coordinates(outer, axis, position_type(device), device)) * strides[axis]
    return places.node


@rule("GatherElements")
def _gather_elements(x: Node, indices: Node, *, axis: int = 0) -> Node:
    return take(flattened(x), _element_positions(x.shape, indices, axis), 0)


@rule("GatherND")
def _gather_slices(x: Node, indices: Node, *, batch_dims: int = 0) -> Node:
    count = batch_dims + indices.shape[-1]
    rows = reshape(x, (prod(x.shape[:count]), prod(x.shape[count:])))
    places = _tuple_positions(x.shape[:count], indices, batch_dims)
    return reshape(take(rows, flattened(places), 0), checked_shape(places.shape + x.shape[count:], x.dtype))


@rule("ScatterElements", "Scatter")
def _scatter_elements(x: Node, indices: Node, updates: Node, *, axis: int = 0, reduction: str = "none") -> Node:
    return _scattered(x, _element_positions(x.shape, indices, axis), updates, (), reduction)


@rule("ScatterND")
def _scatter_slices(x: Node, indices: Node, updates: Node, *, reduction: str = "none") -> Node:
    count = indices.shape[-1]
    return _scattered(x, _tuple_positions(x.shape[:count], indices), updates, x.shape[count:], reduction)


def _scattered(x: Node, places: Node, updates: Node, each: Shape, reduction: str) -> Node:
    """`x`, seen as slices of shape `each`, with the updates written to or combined with those at `places`."""
    if updates.shape != places.shape + each:
        raise InvalidValueError(f"expected updates of shape {places.shape + each}, got {describe([updates])}")
    if not updates.size:
        return x
    rows, places = reshape(x, (x.size // prod(each), prod(each))), flattened(places)
    updates = reshape(updates, (places.size, prod(each)))
    if reduction == "none":
        return reshape(assign(rows, (Pick.INDICES,), updates, places), x.shape)
    if reduction == "mean":
        counts = Term(untake(filled(1, (places.size, 1), int32, x.device), places, 0, (rows.shape[0], 1))) + 1
        if KINDS[x.dtype] == "f":  # Dividing first keeps large terms from overflowing.
            wide = summed_in(x.dtype)
            shares = Term(convert(counts.node, wide))
            parts = Term(convert(updates, wide)) / Term(take(shares.node, places, 0))
            result = Term(convert(rows, wide)) / shares + Term(untake(parts.node, places, 0, rows.shape))
        else:
            result = _integer_mean(rows, places, updates, counts)
        return reshape(convert(result.node, x.dtype), x.shape)
    if reduction == "add" and KINDS[x.dtype] == "f":
        return reshape((Term(rows) + Term(untake(updates, places, 0, rows.shape))).node, x.shape)
    return reshape(_combined(rows, places, updates, _COMBINERS[reduction]), x.shape)


def _integer_mean(rows: Node, places: Node, updates: Node, counts: Term) -> Term:
    """Quotients and remainders are summed apart, so that no sum overflows."""
    wide = rows.dtype if WIDTHS[rows.dtype] == 8 else int64
    own, shares = Term(convert(rows, wide)), Term(convert(counts.node, wide))
    added, theirs = Term(convert(updates, wide)), Term(take(shares.node, places, 0))
    quotients = _combined(own.floor_divide(shares).node, places, added.floor_divide(theirs).node, "add")
    remainders = _combined(own.remainder(shares).node, places, added.remainder(theirs).node, "add")
    return Term(quotients) + Term(remainders).floor_divide(shares)


def _combined(rows: Node, places: Node, updates: Node, name: str) -> Node:
    """Sorts the updates by place and scans each run of one place, so that the last of a run holds its result."""
    op, order = ELEMENTWISE[name], ranking(places, 0)
    places, updates = take(places, order, 0), take(updates, order, 0)
    column = reshape(places, (places.size, 1))
    for step in (1 << each for each in range((places.size - 1).bit_length())):
        earlier, later = along(updates, 0, None, -step), along(updates, 0, step, None)
        is_same = Term(along(column, 0, None, -step)).equal(Term(along(column, 0, step, None)))
        merged = is_same.where(Term(elementwise(op, earlier, later)), Term(later))
        updates = concat([along(updates, 0, None, step), merged.node], 0)
    return assign(rows, (Pick.INDICES,), elementwise(op, take(rows, places, 0), updates), places)


@rule("TensorScatter")
def _write_cache(
    cache: Node, update: Node, starts: Node | None = None, *, axis: int = -2, mode: str = "linear"
) -> Node:
    axis = checked_axis(axis, len(cache.shape))
    length, count = cache.shape[axis], update.shape[axis]
    if not axis or with_dim(update.shape, axis, length) != cache.shape or count > length:
        raise InvalidValueError(f"expected an update that fits {cache.shape} on axis {axis}, got {describe([update])}")
    if starts is None:
        return assign(cache, (*[slice(None)] * axis, slice(count)), update)
    places = Term(reshape(starts, reshaped(starts.shape, (cache.shape[0], 1), starts.dtype)))
    places = places + Term(iota(count, starts.dtype, cache.device))
    places = {"linear": places, "circular": places.remainder(length)}[mode]
    samples = coordinates(places.node.shape, 0, starts.dtype, cache.device)
    key = Pick.INDICES, *[slice(None)] * (axis - 1), Pick.INDICES
    return assign(cache, key, move_axes(update, axis, 1), samples, places.node)


@rule("OneHot")
def _one_hot(indices: Node, depth: int, values: Node, *, axis: int = -1) -> Node:
    axis = checked_axis(axis, len(indices.shape) + 1)
    labels = Term(convert(expand(indices, axis), int32 if indices.dtype is int32 else int64))
    shape = checked_shape(with_dim(labels.node.shape, axis, depth), values.dtype)
    classes = Term(coordinates(shape, axis, labels.node.dtype, indices.device))
    off, on = (Term(index(values, at)) for at in range(2))
    return labels.less(0).where(labels + depth, labels).equal(classes).where(on, off).node


def sequence_lengths(lengths: Node, steps: int) -> Node:
    """The same lengths, which raise unless they lie within a sequence of `steps`."""
    return convert(positions(lengths, steps + 1, "expected sequence lengths"), int32)


@rule("ReverseSequence")
def _reverse_sequences(x: Node, lengths: Node, *, batch_axis: int = 1, time_axis: int = 0) -> Node:
    shape = with_dim((1,) * len(x.shape), batch_axis, x.shape[batch_axis])
    lengths = sequence_lengths(lengths, x.shape[time_axis])
    ends = Term(reshape(lengths, reshaped(lengths.shape, shape, lengths.dtype)))
    steps = Term(coordinates(x.shape, time_axis, lengths.dtype, x.device))
    return take_along_axis(x, steps.less(ends).where(ends - 1 - steps, steps).node, time_axis)
