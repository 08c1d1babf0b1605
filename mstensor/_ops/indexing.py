"""Turns indices into the elements that they select, by NumPy's rules.

A key holds no arrays. It has `Pick.INDICES` or `(Pick.MASK, *shape)` in the place of each, and they follow as nodes.
"""

import operator
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from math import prod
from numbers import Integral
from typing import Any, NamedTuple

from mstensor._base.dtypes import bool_
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, broadcast, checked_shape, contiguous_strides
from mstensor._ir.node import Node, reshape
from mstensor._ir.symbol import Symbol, as_int
from mstensor._ir.window import Window, whole
from mstensor._ops.elementwise import describe
from mstensor._ops.movement import gather
from mstensor._ops.taking import positions, take
from mstensor._ops.term import Term

Pick = Enum("Pick", ["INDICES", "MASK"])
_NOTHING = Window((), ())


class Selection(NamedTuple):
    """What a key selects. `window` has the axes of its slices, and `picked` the axes that its arrays index.

    A mask's axes count as one. The arrays' common shape goes into the result before the window's axis `place`.
    """

    window: Window
    picked: Window
    place: int

    def around(self, dims: Shape, strides: tuple[int, ...]) -> Window:
        """The window with more axes at `place`."""
        (shape, own, offset), at = self.window, self.place
        return Window((*shape[:at], *dims, *shape[at:]), (*own[:at], *strides, *own[at:]), offset)

    def shape_with(self, indices: Sequence[Node]) -> Shape:
        """The shape of the selected elements."""
        if not indices:
            return self.window.shape
        dims = broadcast([each.shape for each in indices])
        if dims is None:
            raise InvalidIndexError(f"expected indices that broadcast together, got {describe(indices)}")
        return self.around(dims, ()).shape


def index(x: Node, key: Any, *indices: Node) -> Node:
    """`x[key]`. For a mask, `indices` has the flat positions where it is true."""
    selection = select(x.shape, key)
    shape = checked_shape(selection.shape_with(indices), x.dtype)
    if not indices:
        return gather(x, selection.window)
    dims, strides, _ = selection.picked
    source = reshape(gather(x, selection.around(dims, strides)), selection.around((prod(dims),), ()).shape)
    chosen = indices[0] if len(indices) == 1 else flat_positions(indices, dims, contiguous_strides(dims))
    return reshape(take(source, chosen, selection.place), shape)


def flat_positions(indices: Sequence[Node], dims: Shape, strides: Sequence[int]) -> Node:
    """Where some coordinates lie, each checked against its own axis."""
    first, *others = (Term(positions(each, dim)) * step for each, dim, step in zip(indices, dims, strides, strict=True))
    return sum(others, first).node


def along(x: Node, axis: int, start: int | None, stop: int | None, step: int | None = None) -> Node:
    """A slice of one axis."""
    return index(x, (*[slice(None)] * (axis % len(x.shape)), slice(start, stop, step)))


def basic_window(shape: Shape, key: Any) -> Window:
    """What a key without arrays selects."""
    if type(key) is slice and key.step is None and type(key.start) is type(key.stop) is int:
        return _rows(shape, key.start, key.stop)
    window = select(shape, key).window
    if len(window.shape) > len(shape):
        checked_shape(window.shape, bool_)
    return window


@lru_cache(1024)
def _rows(shape: Shape, start: int, stop: int) -> Window:
    return select(shape, slice(start, stop)).window


def select(shape: Shape, key: Any) -> Selection:
    """What `key` selects of a tensor of `shape`."""
    if type(key) is int and shape:  # Loops over rows are common, and each row is another key.
        row = whole(shape[1:])
        return Selection(Window(row.shape, row.strides, _position(key, 0, shape[0]) * prod(row.shape)), _NOTHING, 0)
    items = key if isinstance(key, tuple) else (key,)
    own, spare = contiguous_strides(shape), _axes_to_spare(items, shape)
    kept: list[tuple[int, int]] = []
    picked: list[tuple[int, int]] = []
    picks = []  # Where the arrays and the integers stand in the key.
    axis = offset = place = 0
    for at, item in enumerate(items):
        width = spare if item is Ellipsis else _width(item)
        if item is None:
            kept.append((1, 0))
        elif item is Ellipsis:
            kept += zip(shape[axis : axis + width], own[axis:], strict=False)
        elif isinstance(item, slice):
            start, count, step = _stepping(item, shape[axis])
            kept.append((count, step * own[axis]))
            offset += start * own[axis] if count else 0
        else:
            picks.append(at)
            place = len(kept)
            if item is Pick.INDICES:
                picked.append((shape[axis], own[axis]))
            elif isinstance(item, tuple):
                _check_mask(item[1:], shape[axis : axis + width], axis)
                picked.append((prod(shape[axis : axis + width]), own[axis + width - 1] if width else 0))
            else:
                offset += _position(item, axis, shape[axis]) * own[axis]
        axis += width
    kept += zip(shape[axis:], own[axis:], strict=True)
    are_together = bool(picks) and picks[-1] - picks[0] == len(picks) - 1
    return Selection(_window(kept, offset), _window(picked, 0), place if are_together else 0)


def _window(axes: Sequence[tuple[int, int]], offset: int) -> Window:
    return Window(tuple([dim for dim, _ in axes]), tuple([0 if dim == 1 else step for dim, step in axes]), offset)


def _width(item: object) -> int:
    """How many axes an item names."""
    return 0 if item is None or item is Ellipsis else len(item) - 1 if isinstance(item, tuple) else 1


def _axes_to_spare(items: Sequence[object], shape: Shape) -> int:
    if (ellipses := sum([item is Ellipsis for item in items])) > 1:
        raise InvalidIndexError(f"expected at most one '...' in an index, got {ellipses}")
    if (named := sum(map(_width, items))) > len(shape):
        raise InvalidIndexError(f"expected at most {len(shape)} indices for shape {shape}, got {named}")
    return len(shape) - named


def _check_mask(shape: Shape, expected: Shape, axis: int) -> None:
    if any(dim not in (0, full) for dim, full in zip(shape, expected, strict=True)):
        raise InvalidIndexError(f"expected a mask of shape {expected} from axis {axis} on, got {shape}")


def _stepping(item: slice, dim: int) -> tuple[int, int, int]:
    """A slice's first position, count and step. A start that is a symbol stays one."""
    start, stop = as_int(item.start), as_int(item.stop)
    is_moving = type(start) is Symbol and item.step is None and isinstance(start, int) and isinstance(stop, int)
    if is_moving and 0 <= start <= stop <= dim:
        return start, operator.index(stop - start), 1
    try:
        chosen = range(dim)[item]
        return chosen.start, len(chosen), chosen.step
    except TypeError:
        raise InvalidTypeError(f"expected a slice of integers, got {item}") from None
    except ValueError as error:
        if item.step != 0:  # A bound is a tensor that cannot be read.
            raise error
        raise InvalidValueError(f"expected a step other than 0, got {item}") from None


def _position(item: Any, axis: int, dim: int) -> int:
    try:
        position = as_int(item) if type(item) is Symbol and isinstance(item, Integral) else operator.index(item)
    except TypeError:
        position = None
    if position is None or isinstance(item, bool):  # NumPy reads a bool as a mask.
        raise InvalidTypeError(
            f"expected an integer, a slice, '...', None, indices or a mask as an index, got {type(item).__name__}"
        )
    if not -dim <= position < dim:
        raise InvalidIndexError(f"expected an index from {-dim} to {dim - 1} on axis {axis}, got {position}")
    return position % dim
