"""A kernel's arguments as NumPy views."""

from collections.abc import Callable
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.shapes import Shape, contiguous_strides
from mstensor._ir.task import Read

Viewer: TypeAlias = Callable[[Array], Array]


def viewer(read: Read, shape: Shape | None = None) -> Viewer:
    """Gives what the read's window shows of its data. In `shape`, an axis along which it repeats may have length 1."""
    dtype, (whole_shape, steps, start) = NUMPY_TYPES[read.spec.dtype], read.window
    dims = whole_shape if shape is None else shape
    if (index := _as_index(read, dims)) is not None:
        return itemgetter(index)
    strides, offset = tuple(step * dtype.itemsize for step in steps), start * dtype.itemsize
    return lambda array: np.ndarray(dims, dtype, array, offset, strides)


def _as_index(read: Read, dims: Shape) -> tuple[slice, ...] | slice | None:
    """The view as forward slices of the array's own axes, if it is that. NumPy takes those far more quickly."""
    own, slices, rest = read.spec.shape, [], read.window.offset
    if len(own) != len(dims) or not own:
        return None
    for length, unit, dim, stride in zip(own, contiguous_strides(own), dims, read.window.strides, strict=True):
        (start, rest), step = divmod(rest, unit), stride // unit if dim > 1 else 1
        if step < 1 or (dim > 1 and stride % unit) or start + (dim - 1) * step >= length:
            return None
        slices.append(slice(start, start + (dim - 1) * step + 1, step))
    return tuple(slices) if len(slices) > 1 else slices[0]


def unrepeated(read: Read) -> Shape:
    """The window's shape, with length 1 wherever it repeats."""
    return tuple(dim if stride else 1 for dim, stride in zip(read.window.shape, read.window.strides, strict=True))
