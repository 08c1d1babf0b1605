"""Windows: slices, permutations and broadcasts of contiguous memory, as strides."""

from collections.abc import Container, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape, contiguous_strides


class Window(NamedTuple):
    """Some elements of a contiguous tensor: the one at `index` is at `offset + index @ strides`.

    The functions here give an axis of length 1 the stride 0, so their windows are equal if they show the same.
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    def covers(self, size: int) -> bool:
        """Whether this is all of a tensor of `size` elements, in order."""
        if prod(self.shape) != size:
            return False
        in_order = zip(self.shape, self.strides, whole(self.shape).strides, strict=True)
        return all(dim == 1 or stride == own for dim, stride, own in in_order)

    def of(self, array: Array) -> Array:
        """A view of these elements of a contiguous array."""
        width = array.itemsize
        return np.ndarray(self.shape, array.dtype, array, self.offset * width, [each * width for each in self.strides])


def whole(shape: Shape) -> Window:
    """All of a tensor of `shape`, in order."""
    return repeated(shape, shape)


@lru_cache(1024)
def repeated(own: Shape, shape: Shape) -> Window:
    """A tensor of shape `own`, broadcast to `shape`."""
    steps = [0 if dim == 1 else stride for dim, stride in zip(own, contiguous_strides(own), strict=True)]
    return Window(shape, (0,) * (len(shape) - len(own)) + tuple(steps))


def folded(shape: Shape, axes: Container[int]) -> Shape:
    """`shape` with length 1 on `axes`."""
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape))


def merge_axes(windows: Sequence[Window]) -> list[Window]:
    """Windows of one shape, with as few axes as will do and at least one."""
    shape: list[int] = []
    columns: list[tuple[int, ...]] = []
    for dim, strides in zip(windows[0].shape, zip(*(each.strides for each in windows), strict=True), strict=True):
        if dim == 1:
            continue
        if shape and columns[-1] == tuple(stride * dim for stride in strides):
            shape[-1], columns[-1] = shape[-1] * dim, strides
        else:
            shape.append(dim)
            columns.append(strides)
    return [
        Window(tuple(shape) or (1,), tuple(column[at] for column in columns) or (0,), window.offset)
        for at, window in enumerate(windows)
    ]


@lru_cache(4096)
def compose(outer: Window, inner: Window) -> Window | None:
    """What `outer` shows of a copy of what `inner` shows, as one window. None if no window is that."""
    (inner,) = merge_axes([inner])
    start = _coordinates(outer.offset, inner.shape)
    low, high, strides = list(start), list(start), []
    for dim, stride in zip(outer.shape, outer.strides, strict=True):
        after = _coordinates(outer.offset + stride, inner.shape) if dim > 1 else start
        steps = [there - here for here, there in zip(start, after, strict=True)]
        for axis, step in enumerate(steps):
            (high if step > 0 else low)[axis] += step * (dim - 1)
        strides.append(_dot(steps, inner.strides))
    # Coordinates that never leave their axis never carry into the next, so positions stay linear.
    if min(low) < 0 or any(last >= dim for last, dim in zip(high, inner.shape, strict=True)):
        return None
    return Window(outer.shape, tuple(strides), inner.offset + _dot(start, inner.strides))


def split_shape(window: Window, shape: Shape) -> Shape:
    """A window's shape, with each axis split where it runs evenly from one row of a tensor of `shape` to the next."""
    dims: list[int] = []
    for dim, stride in zip(window.shape, window.strides, strict=True):
        rest = dim
        for row in contiguous_strides(shape) if stride else ():
            steps, excess = divmod(row, abs(stride))
            if 1 < steps < rest and not excess and rest % steps == 0:
                dims.append(rest // steps)
                rest = steps
        dims.append(rest)
    return tuple(dims)


def _coordinates(position: int, shape: Shape) -> list[int]:
    coordinates = []
    for dim in shape[:0:-1]:
        position, coordinate = divmod(position, dim)
        coordinates.append(coordinate)
    return [position, *reversed(coordinates)]


def _dot(left: Sequence[int], right: Sequence[int]) -> int:
    return sum(a * b for a, b in zip(left, right, strict=True))
