"""Assignment as a function: a tensor with some of its elements replaced."""

from math import prod
from typing import Any

import numpy as np

from mstensor._base.copying import copy
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, broadcast
from mstensor._ir.device import Place
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive
from mstensor._ir.window import Window, folded
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import Pick, Selection, flat_positions, select
from mstensor._ops.movement import gather
from mstensor._ops.searching import search
from mstensor._ops.sorting import ranking
from mstensor._ops.taking import take
from mstensor._ops.term import Term


def write(place: Place, out: Array, values: Array, offsets: Array | None = None) -> None:
    """Put `values`, which broadcast to the shape of the place's window, into a contiguous array."""
    (shape, strides, start), axis = place
    if offsets is None:
        np.copyto(place.window.of(out), values)
        return
    # A view in which the window starts at every element, up to the last offset.
    before, after = slice(axis), slice(axis + 1, None)
    sliding = Window(
        (*shape[before], int(offsets.max()) + 1, *shape[after]), (*strides[before], 1, *strides[after]), start
    )
    key: Any = (*[slice(None)] * axis, offsets)
    sliding.of(out)[key] = values


def _put(place: Place, out: Array, x: Array, *operands: Array) -> None:
    copy(x, out)
    write(place, out, *operands)


def _gradient(g: Node, node: Node) -> tuple[Node, Node]:
    (window, axis), (_, _, *offsets) = node.params, node.inputs
    rest = put(g, node.params, filled(0, (), g.dtype, g.device), *offsets)
    if not offsets:
        return rest, gather(g, window)
    (starts,), (count, *later) = offsets, window.shape[axis:]
    column = (count, *[1] * len(later))
    within = gather(iota(g.size, starts.dtype, g.device), window._replace(shape=folded(window.shape, [axis])))
    written = take(reshape(g, (g.size,)), (Term(within) + Term(reshape(starts, column))).node, 0)
    stays = Term(_last_writers(starts)).equal(Term(iota(count, starts.dtype, g.device)))
    return rest, Term(reshape(stays.node, column)).where(Term(written), 0).node


# Inputs: a tensor, values of the window's shape, and perhaps offsets. Params: the `Place`.
PUT = Primitive("put", _put, _gradient)


def assign(x: Node, key: Any, values: Node, *indices: Node) -> Node:
    """`x` after `x[key] = values`. The key and its indices are as `index` takes them."""
    return put(x, *located(x.shape, key, values, *indices))


def put(x: Node, place: Place, values: Node, *offsets: Node) -> Node:
    """`x` with `values` in a place."""
    values = convert(values, x.dtype, place.window.shape)
    if not values.size:
        return x
    if not offsets and place.window.covers(x.size):
        return reshape(values, x.shape)
    return Node(PUT, (x, values, *offsets), x.shape, x.dtype, x.device).with_params(place)


def located(shape: Shape, key: Any, values: Node, *indices: Node) -> tuple[Place, Node, *tuple[Node, ...]]:
    """The place that a key selects, values that broadcast to its window, and with indices the offsets."""
    selection = select(shape, key)
    wanted = selection.shape_with(indices)
    values = _fitted(values, wanted)
    if not indices:
        return Place(selection.window, 0), values
    first, stop = selection.place, selection.place + len(wanted) - len(selection.window.shape)
    before, spread, after = values.shape[:first], values.shape[first:stop], values.shape[stop:]
    count = prod(wanted[first:stop])
    offsets = reshape(flat_positions(indices, selection.picked.shape, selection.picked.strides), (count,))
    if prod(spread) == 1:
        values = reshape(values, (*before, 1, *after))
    else:
        values = reshape(
            convert(values, values.dtype, (*before, *wanted[first:stop], *after)), (*before, count, *after)
        )
        if values.device.kind != "cpu" and Pick.INDICES in key:
            # A kernel writes in no order, so all who write to one place must agree on the value.
            values = take(values, _last_writers(offsets), first)
    return Place(selection.around((count,), (0,)), first), values, offsets


def is_uniform(selection: Selection, values: Shape) -> bool:
    """Whether values are the same for each element that a key's one mask selects, however many those are."""
    axis = selection.place - len(selection.window.shape) - 1
    return len(values) < -axis or values[axis] == 1


def assign_where(x: Node, key: Any, values: Node, mask: Node) -> Node:
    """`assign` of uniform values, which needs no count of the mask's elements."""
    selection = select(x.shape, key)
    values, window = _fitted(values, selection.around((1,), ()).shape), selection.around(*selection.picked[:2])
    if not mask.size:
        return x
    chosen = Term(reshape(mask, (mask.size, *[1] * len(window.shape[selection.place + 1 :]))))
    return put(x, Place(window, 0), chosen.where(Term(convert(values, x.dtype)), Term(gather(x, window))).node)


def _fitted(values: Node, shape: Shape) -> Node:
    """`values` with as many axes as the shape that they broadcast to."""
    if values.shape == shape:
        return values
    dims = ((1,) * len(shape) + values.shape)[len(values.shape) :]
    if prod(dims) != values.size or broadcast([dims, shape]) != shape:
        raise InvalidValueError(f"expected values that broadcast to the selected shape {shape}, got {values.shape}")
    return reshape(values, dims)


def _last_writers(offsets: Node) -> Node:
    """For each offset, the position of the last that equals it."""
    order = ranking(offsets, 0)
    return take(order, (Term(search(take(offsets, order, 0), offsets, "right")) - 1).node, 0)
