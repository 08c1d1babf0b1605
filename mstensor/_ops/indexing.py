"""Turns indices into the elements that they select."""

import operator
from types import EllipsisType
from typing import Any, SupportsIndex, TypeAlias

from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.shapes import checked_shape, contiguous_strides
from mstensor._ir.node import Node
from mstensor._ir.window import Window
from mstensor._ops.movement import gather

_Item: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = _Item | tuple[_Item, ...]


def index(x: Node, key: Index) -> Node:
    """`x[key]` for integers, slices, `...` and None."""
    axes = iter(enumerate(zip(x.shape, contiguous_strides(x.shape), strict=True)))
    shape, strides, offset = [], [], 0
    for item in _one_item_per_axis(key, x):
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        axis, (dim, stride) = next(axes)
        if isinstance(item, slice):
            chosen = _slice_range(item, dim)
            shape.append(len(chosen))
            strides.append(chosen.step * stride if len(chosen) > 1 else 0)
            offset += chosen.start * stride if chosen else 0
        else:
            offset += _position(item, axis, dim) * stride
    return gather(x, Window(checked_shape(shape, x.dtype), tuple(strides), offset))


def _one_item_per_axis(key: Index, x: Node) -> list[_Item]:
    items = list(key) if isinstance(key, tuple) else [key]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise InvalidIndexError(f"expected at most one '...' in an index, got {len(ellipses)}")
    named = sum(item is not None for item in items) - len(ellipses)
    if named > len(x.shape):
        raise InvalidIndexError(f"expected at most {len(x.shape)} indices for shape {x.shape}, got {named}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * (len(x.shape) - named)
    return items


def _slice_range(item: slice, dim: int) -> range:
    try:
        return range(dim)[item]
    except TypeError:
        raise InvalidTypeError(f"expected a slice of integers, got {item}") from None
    except ValueError:
        raise InvalidValueError(f"expected a step other than 0, got {item}") from None


def _position(item: Any, axis: int, dim: int) -> int:
    try:
        position = operator.index(item)
    except TypeError:
        position = None
    if position is None or isinstance(item, bool):  # NumPy reads a bool as a mask.
        raise InvalidTypeError(
            f"expected an integer, a slice, '...' or None as an index, got {type(item).__name__}: "
            "use take for a tensor of indices, and where for a mask"
        )
    if not -dim <= position < dim:
        raise InvalidIndexError(f"expected an index from {-dim} to {dim - 1} on axis {axis}, got {position}")
    return position % dim
