"""Assignment as a function: a tensor with some of its elements replaced."""

from math import prod
from typing import Any, NamedTuple, cast

import numpy as np

from mstensor._base.copying import copy
from mstensor._base.dtypes import Array, int64
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, broadcast
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given, reshape
from mstensor._ir.op import Primitive
from mstensor._ir.spec import spec_of
from mstensor._ir.symbol import Symbol
from mstensor._ir.window import Window, folded
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import Pick, Selection, flat_positions, select
from mstensor._ops.movement import gather
from mstensor._ops.searching import search
from mstensor._ops.sorting import ranking
from mstensor._ops.taking import take
from mstensor._ops.term import Term


class Place(NamedTuple):
    """Where a put writes: a window which, if the put has offsets, moves by one of them at each index on `axis`."""

    window: Window
    axis: int = 0


def elements_at(place: Place, x: Array, *where: Array) -> tuple[Array, Any]:
    """A view of a contiguous array and a key, which select a place. `where` is any offsets, and then the start."""
    (shape, strides, _), axis, start = *place, int(where[-1])
    if len(where) == 1:
        return Window(shape, strides, start).of(x), ...
    # A view in which the window starts at every element, up to the last offset.
    before, after, offsets = slice(axis), slice(axis + 1, None), where[0].reshape(-1)
    sliding = Window(
        (*shape[before], int(offsets.max()) + 1, *shape[after]), (*strides[before], 1, *strides[after]), start
    )
    return sliding.of(x), (*[slice(None)] * axis, offsets)


def _put(place: Place, out: Array, x: Array, values: Array, *where: Array) -> None:
    if out is not x:
        copy(x, out)
    view, key = elements_at(place, out, *where)
    view[key] = values


def _get(place: Place, out: Array, x: Array, *where: Array) -> None:
    view, key = elements_at(place, x, *where)
    copy(view[key], out)


def _put_gradient(g: Node, node: Node) -> tuple[Node, Node]:
    (window, axis), (_, _, *offsets, start) = node.params, node.inputs
    rest = put_at(g, node.params, filled(0, (), g.dtype, g.device), *offsets, start)
    if not offsets:
        return rest, get_at(g, window, start)
    (starts,), (count, *later) = offsets, window.shape[axis:]
    column = (count, *[1] * len(later))
    within = get_at(iota(g.size, starts.dtype, g.device), window._replace(shape=folded(window.shape, [axis])), start)
    written = take(reshape(g, (g.size,)), (Term(within) + Term(reshape(starts, column))).node, 0)
    stays = Term(_last_writers(starts)).equal(Term(iota(count, starts.dtype, g.device)))
    return rest, Term(reshape(stays.node, column)).where(Term(written), 0).node


def _get_gradient(g: Node, node: Node) -> tuple[Node]:
    x, start = node.inputs
    return (put_at(filled(0, x.shape, g.dtype, g.device), node.params, g, start),)


# Params: a `Place` whose window has no offset. That is the last input, so that one plan serves every position.
# Inputs: a tensor, values of the window's shape, perhaps offsets, and the start.
PUT = Primitive("put", _put, _put_gradient, numbers=1)
# A copy of what a put would overwrite. Inputs: as a put's, without the values. In a graph it has no offsets.
GET = Primitive("get", _get, _get_gradient, numbers=1)


def unplaced(window: Window, device: Device) -> tuple[Window, Node]:
    """A window without its offset, and that offset as a start."""
    shape, strides, offset = window
    spec, number = spec_of((), int64, device, is_scalar=True), cast(Any, offset)
    start = number.leaf(spec) if type(number) is Symbol and number.is_open else given(spec, np.array(number), False)
    return Window(shape, strides), start


def get_at(x: Node, window: Window, start: Node) -> Node:
    """A copy of the elements in a window that begins at `start`."""
    if window.covers(x.size):
        return reshape(x, window.shape)
    return Node(GET, (x, start), window.shape, x.dtype, x.device).with_params(Place(window))


def put_at(x: Node, place: Place, values: Node, *where: Node) -> Node:
    """`x` with `values` in a place. `where` is any offsets, and then the start."""
    values = convert(values, x.dtype, place.window.shape)
    if not values.size:
        return x
    if len(where) == 1 and place.window.covers(x.size):
        return reshape(values, x.shape)
    return Node(PUT, (x, values, *where), x.shape, x.dtype, x.device).with_params(place)


def assign(x: Node, key: Any, values: Node, *indices: Node) -> Node:
    """`x` after `x[key] = values`. The key and its indices are as `index` takes them."""
    return put(x, *located(x.shape, key, values, *indices))


def put(x: Node, place: Place, values: Node, *offsets: Node) -> Node:
    """`x` with `values` in a place."""
    window, start = unplaced(place.window, x.device)
    return put_at(x, Place(window, place.axis), values, *offsets, start)


def located(shape: Shape, key: Any, values: Node, *indices: Node) -> tuple[Place, Node, *tuple[Node, ...]]:
    """The place that a key selects, values that broadcast to its window, and with indices the offsets."""
    selection = select(shape, key)
    wanted = selection.shape_with(indices)
    values = fitted(values, wanted)
    if not indices:
        return Place(selection.window), values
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
    values, window = fitted(values, selection.around((1,), ()).shape), selection.around(*selection.picked[:2])
    if not mask.size:
        return x
    chosen = Term(reshape(mask, (mask.size, *[1] * len(window.shape[selection.place + 1 :]))))
    return put(x, Place(window), chosen.where(Term(convert(values, x.dtype)), Term(gather(x, window))).node)


def fitted(values: Node, shape: Shape) -> Node:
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
