"""Sorting. It is always stable, NaN counts as larger than any number, and -0.0 equals 0.0."""

import operator
from collections.abc import Callable, Iterator
from math import isqrt
from typing import SupportsIndex

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, Array, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import checked_axis, with_dim
from mstensor._base.threads import THREADS
from mstensor._base.workers import WORK_PER_THREAD, share_out
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ops.counting import position_type
from mstensor._ops.elementwise import describe, filled
from mstensor._ops.movement import permute
from mstensor._ops.taking import take_along_axis

_BAND = 1 << 16
_STEPS_PER_ELEMENT = 8
# Keeping fewer than one element in this many, it pays to rule most of them out first.
_SELECTIVE = 16


def _sort(descending: bool, out: Array, x: Array) -> None:
    def work(bands: Iterator[slice]) -> None:
        for band in bands:
            source, rows = x[band], out[band]
            rows[...] = source
            _sort_in_place(rows, min(THREADS // len(x), rows.size * _STEPS_PER_ELEMENT // WORK_PER_THREAD))
            has_zeros = x.dtype.kind == "f" and _has_zeros(rows)
            if descending:
                rows[...] = rows[:, ::-1]
            if has_zeros:  # NumPy's quickest sort is not stable, which shows only in the signs of zeros.
                rows[rows == 0] = source[source == 0]

    _in_bands(work, x)


def _sort_in_place(rows: Array, threads: int) -> None:
    """With several threads, the rows are first split at their medians, and each thread sorts one range of values."""

    def split(some: Iterator[Array]) -> None:
        for piece in some:
            piece.partition(piece.shape[1] // 2)

    def finish(some: Iterator[Array]) -> None:
        for piece in some:
            piece.sort()

    pieces = [rows]
    while 2 * len(pieces) <= threads:
        share_out(split, pieces, len(pieces))
        pieces = [half for piece in pieces for half in np.split(piece, [piece.shape[1] // 2], 1)]
    share_out(finish, pieces, len(pieces))


def _has_zeros(rising: Array) -> bool:
    if len(rising) == 1:
        first = rising[0].searchsorted(rising.dtype.type(0))
        rising = rising[:, first : first + 1]
    return bool((rising == 0).any())


def _rank(descending: bool, out: Array, x: Array) -> None:
    count = out.shape[1]
    first = _select if count * _SELECTIVE <= x.shape[1] else _order

    def work(bands: Iterator[slice]) -> None:
        for band in bands:
            out[band] = first(x[band], count, descending)

    _in_bands(work, x)


def _in_bands(work: Callable[[Iterator[slice]], None], x: Array) -> None:
    step = max(_BAND // x.shape[1], 1)
    bands = [slice(at, at + step) for at in range(0, len(x), step)]
    share_out(work, bands, min(len(bands), x.size * _STEPS_PER_ELEMENT // WORK_PER_THREAD))


def _keys(x: Array, descending: bool) -> Array:
    """Unsigned integers that rise in the order wanted."""
    unsigned = np.dtype(f"u{x.itemsize}")
    sign = unsigned.type(1 << 8 * x.itemsize - 1)
    keys: Array = x.view(unsigned)
    if x.dtype.kind == "f":
        keys = (x + 0).view(unsigned)  # Adding 0 turns -0.0 into 0.0.
        keys ^= (keys.view(f"i{x.itemsize}") >> 8 * x.itemsize - 1).view(unsigned) | sign
        keys[np.isnan(x)] = np.iinfo(unsigned).max
    elif x.dtype.kind == "i":
        keys = keys ^ sign
    return ~keys if descending else keys


def _order(x: Array, count: int, descending: bool) -> Array:
    keys = _keys(x, descending)
    if keys.itemsize != 4 or x.shape[1] > 1 << 32:
        return np.argsort(keys, kind="stable")[:, :count]
    # With its position in the low half no key has an equal, so the vectorised sort, which is not stable, will do.
    pairs = np.left_shift(keys, 32, dtype=np.uint64)
    pairs |= np.arange(x.shape[1], dtype=np.uint64)
    pairs.sort()
    return pairs[:, :count].astype(np.uint32)


def _select(x: Array, count: int, descending: bool) -> Array:
    # Of the best elements of some groups, the count-th best is a bound that all the winners reach.
    height, length = x.shape
    groups = isqrt(length * count)
    best = (np.maximum if descending else np.fmin).reduce(
        x[:, : length - length % groups].reshape(height, -1, groups), 1
    )
    place = groups - count if descending else count - 1
    bound = np.partition(best, place)[:, place, None]
    found = np.flatnonzero(~(x < bound if descending else x > bound))
    if len(found) * 4 > x.size:
        return _order(x, count, descending)
    rows, columns = np.divmod(found, length)
    order = np.lexsort((_keys(x.reshape(-1)[found], descending), rows))
    chosen: Array = columns[order[rows.searchsorted(np.arange(height))[:, None] + np.arange(count)]]
    return chosen


def _sort_gradient(g: Node, node: Node) -> tuple[Node]:
    places = ranking(ranking(node.inputs[0], 1, node.params), 1)
    return (take_along_axis(g, places, 1),)


# The input is a matrix, of which each row is sorted. Params: whether the order is descending.
SORT = Primitive("sort", _sort, _sort_gradient)
# The positions of each row's first elements in that order, as many as the result has columns. They are int64, or of
# the device's `position_type`.
ARGSORT = Primitive("argsort", _rank, zero_gradient)


def sort(x: Node, axis: int, descending: bool) -> Node:
    """`x` in order along an axis."""
    axis = _checked(SORT.name, x, axis)
    return x if x.shape[axis] < 2 or not x.size else _by_rows(SORT, x, axis, descending, x.shape[axis], x.dtype)


def argsort(x: Node, axis: int, descending: bool, count: int | None = None, dtype: DataType = int64) -> Node:
    """The positions of the elements in order along an axis, or of the first `count` of them."""
    axis = _checked(ARGSORT.name, x, axis)
    count = x.shape[axis] if count is None else count
    if x.shape[axis] < 2 or not x.size or not count:
        return filled(0, with_dim(x.shape, axis, count), dtype, x.device)
    return _by_rows(ARGSORT, x, axis, descending, count, dtype)


def ranking(x: Node, axis: int, descending: bool = False) -> Node:
    """`argsort` for use within an op, in a type that any adapter computes in."""
    return argsort(x, axis, descending, dtype=position_type(x.device))


def top_k(x: Node, k: int, axis: int, largest: bool) -> list[Node]:
    """The `k` first elements in order along an axis, and their positions."""
    axis = _checked("top_k", x, axis)
    if not isinstance(k, SupportsIndex) or isinstance(k, bool):
        raise InvalidTypeError(f"top_k expected an integer k, got {k!r}")
    if not 0 <= k <= x.shape[axis]:
        raise InvalidValueError(f"top_k expected k from 0 to {x.shape[axis]} on axis {axis} of {x.shape}, got {k}")
    indices = argsort(x, axis, largest, operator.index(k))
    return [take_along_axis(x, indices, axis), indices]


def _checked(name: str, x: Node, axis: int) -> int:
    if KINDS[x.dtype] not in "biuf":
        raise InvalidTypeError(f"{name} expected real numbers, got {describe([x])}")
    return checked_axis(axis, len(x.shape))


def _by_rows(op: Primitive, x: Node, axis: int, descending: bool, count: int, dtype: DataType) -> Node:
    order = [*(each for each in range(len(x.shape)) if each != axis), axis]
    moved, height = permute(x, order), x.size // x.shape[axis]
    rows = reshape(moved, (height, x.shape[axis]))
    result = Node(op, (rows,), (height, count), dtype, x.device)
    result = reshape(result.with_params(bool(descending)), (*moved.shape[:-1], count))
    return permute(result, [order.index(each) for each in range(len(order))])
