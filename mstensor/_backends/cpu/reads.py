"""A kernel's arguments as NumPy views."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.shapes import Shape
from mstensor._ir.task import Read

Viewer: TypeAlias = Callable[[Array], Array]


def viewer(read: Read, shape: Shape | None = None) -> Viewer:
    """Gives what the read's window shows of its data. In `shape`, an axis along which it repeats may have length 1."""
    dtype, (whole_shape, steps, start) = NUMPY_TYPES[read.spec.dtype], read.window
    dims = whole_shape if shape is None else shape
    strides, offset = tuple(step * dtype.itemsize for step in steps), start * dtype.itemsize
    return lambda array: np.ndarray(dims, dtype, array, offset, strides)


def unrepeated(read: Read) -> Shape:
    """The window's shape, with length 1 wherever it repeats."""
    return tuple(dim if stride else 1 for dim, stride in zip(read.window.shape, read.window.strides, strict=True))
