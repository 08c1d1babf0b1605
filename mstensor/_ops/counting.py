"""Positions as values."""

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, int64, uint32
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ops.elementwise import convert


def _count(_: None, out: Array) -> None:
    np.copyto(out, np.arange(out.size, dtype=out.dtype))


# It has no inputs, and its result is of the device's `position_type`.
IOTA = Primitive("iota", _count, zero_gradient)


def position_type(device: Device) -> DataType:
    """Holds any position in one of the device's tensors. Not every adapter computes in 64 bits."""
    return int64 if device.kind == "cpu" else uint32


def iota(count: int, dtype: DataType, device: Device) -> Node:
    """0, 1, 2 and so on."""
    return convert(Node(IOTA, (), (count,), position_type(device), device), dtype)


def coordinates(shape: Shape, axis: int, dtype: DataType, device: Device) -> Node:
    """Each element's index on one axis, in a shape that broadcasts to `shape`."""
    return reshape(iota(shape[axis], dtype, device), (shape[axis],) + (1,) * (len(shape) - axis - 1))
