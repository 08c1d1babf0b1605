"""Indexing by arrays and masks, and the other ops whose result's shape depends on data."""

from types import EllipsisType, NoneType
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from mstensor._base.dtypes import KINDS, Array, bool_, int32, int64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import checked_axis, checked_shape, contiguous_strides, with_dim
from mstensor._engine.eager import apply
from mstensor._engine.evaluation import values
from mstensor._ir.mode import mode, refuse_in_trace
from mstensor._ir.node import Node, leaf
from mstensor._ir.symbol import Symbol
from mstensor._ops import rearranging
from mstensor._ops.elementwise import common_device, convert, describe
from mstensor._ops.indexing import Pick
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.searching import occurrences
from mstensor._ops.taking import take
from mstensor._ops.term import Term
from mstensor._tensor.conversion import as_array
from mstensor._tensor.operands import array_operand
from mstensor._tensor.storage import TensorBase

_Item: TypeAlias = SupportsIndex | slice | EllipsisType | TensorBase | Array | list[Any] | range | None
Index: TypeAlias = _Item | tuple[_Item, ...]

_PLAIN = frozenset({int, slice, NoneType, EllipsisType, Symbol})
_ARRAYS = TensorBase, np.ndarray, list, tuple, range


def is_plain(key: object) -> bool:
    """Whether a key is sure to hold no array."""
    return type(key) in _PLAIN or (type(key) is tuple and _PLAIN.issuperset(map(type, key)))


def split_key(key: Index, like: Node) -> tuple[tuple[object, ...], list[Node]]:
    """A key as the ops take it, and its arrays."""
    items: list[Any] = list(key) if isinstance(key, tuple) else [key]
    arrays = []
    for at, item in enumerate(items):
        if type(item) is not Symbol and _is_number(item):
            items[at] = int(item)
        elif isinstance(item, _ARRAYS):
            node = array_operand(item, like)
            common_device("indexing", [like, node])
            if node.size and KINDS[node.dtype] not in "biu":
                raise InvalidTypeError(f"expected integers or bools as an index, got {describe([node])}")
            items[at] = (Pick.MASK, *node.shape) if node.dtype is bool_ else Pick.INDICES
            arrays.append(node)
    return tuple(items), arrays


def _is_number(item: object) -> bool:
    """Whether an index is one integer that can be read now."""
    if isinstance(item, TensorBase):
        node, has_value = item._value(), item._root_value().data is not None
        return not node.shape and KINDS[node.dtype] in "iu" and has_value and mode.capture is None
    return isinstance(item, np.integer)


def as_indices(array: Node) -> Node:
    """Integers as they are, and for a mask the flat positions where it is true."""
    return _true_positions(array, "indexing by a mask") if array.dtype is bool_ else array


def nonzero(x: Node) -> list[Node]:
    """For each axis, the indices of the elements that are not zero."""
    if not x.shape:
        raise InvalidValueError("nonzero expected a tensor of 1 or more dimensions, got shape ()")
    found: list[Node] = apply(_unravelled, _true_positions(x, "nonzero"), x.shape)
    return found


def _unravelled(positions: Node, shape: tuple[int, ...]) -> list[Node]:
    if len(shape) == 1:
        return [convert(positions, int64)]
    steps = zip(shape, contiguous_strides(shape), strict=True)
    return [convert(Term(positions).floor_divide(step).remainder(dim).node, int64) for dim, step in steps]


def repeat(x: Node, repeats: object, axis: int | None) -> Node:
    """`x` with each slice along an axis as often as its count says. Without an axis, the slices are the elements."""
    if axis is None:
        x, axis = rearranging.flattened(x), 0
    dim = x.shape[checked_axis(axis, len(x.shape))]
    if isinstance(repeats, TensorBase):
        counts = read(array_operand(repeats, x), "repeat by a tensor of counts")
    else:
        counts = as_array(repeats)
    if counts.size and counts.dtype.kind not in "iu":
        raise InvalidTypeError(f"repeat expected integer counts, got {counts.dtype}")
    if counts.shape not in ((), (1,), (dim,)):
        raise InvalidValueError(f"repeat expected one count or {dim}, got shape {counts.shape}")
    if counts.size and counts.min() < 0:
        raise InvalidValueError(f"repeat expected counts of 0 or more, got {counts.min()}")
    if counts.size == 1:
        return apply(rearranging.repeat, x, counts.item(), axis)  # type: ignore[no-any-return]
    total = int(counts.sum() if counts.sum(dtype=float) < 2**62 else counts.sum(dtype=object))
    x.device.check_size(checked_shape(with_dim(x.shape, axis % len(x.shape), total), x.dtype), x.dtype)
    return apply(_repeated, x, array_operand(counts, x), total, axis)  # type: ignore[no-any-return]


def _repeated(x: Node, counts: Node, total: int, axis: int) -> Node:
    return take(x, occurrences(counts, total), axis)


def read(x: Node, what: str) -> Array:
    """A value that decides a shape, which graph mode therefore computes at once."""
    _refuse_unless_constant(x, what)
    return x.device.host(values([x])[0] if x.data is None else x)


def _refuse_unless_constant(x: Node, what: str) -> None:
    """In a trace, only what was no tensor has a value, such as a NumPy mask."""
    if x.data is None:
        refuse_in_trace(f"{what}, whose shape depends on data", "use where, or do it outside")


def _true_positions(x: Node, what: str) -> Node:
    _refuse_unless_constant(x, what)
    with mode.set(lazy=False, recording=False):
        mask = x if x.dtype is bool_ and x.data is not None else apply(convert, x, bool_)
        if x.device.kind == "cpu":
            found = np.flatnonzero(mask.data)
            return leaf(found, found.shape, int64, x.device)
        return apply(occurrences, mask, read(apply(_count, mask), what).item())  # type: ignore[no-any-return]


def _count(mask: Node) -> Node:
    return reduce(SUM, mask, None, False, int32)
