"""The calls that share memory with a direct `ByteBuffer`."""

from math import prod
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import NUMPY_TYPES, WIDTHS, as_dtype
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import Shape, checked_shape
from mstensor._ir.node import is_exposed
from mstensor._tensor.exports import borrow, export_array
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Opaque
from mstensor.java._wire import address_of, check_array_length


def wrap(buffer: Any, shape: Shape, code: int) -> Tensor:
    """A tensor on a Java buffer's memory. Every array on that memory keeps the buffer reachable."""
    dtype = as_dtype(code)
    shape = checked_shape(shape, dtype)
    # The array's base is a memoryview, which holds the Java object. An empty buffer may have no address.
    memory = np.frombuffer(memoryview(buffer) if buffer.capacity() else bytearray(), np.uint8)
    if memory.size != (nbytes := prod(shape) * WIDTHS[dtype]):
        raise InvalidValueError(f"expected {nbytes} bytes for {dtype} of shape {shape}, got {memory.size}")
    array = memory.view(NUMPY_TYPES[dtype]).reshape(shape)
    if not array.flags.aligned:
        raise InvalidValueError(
            f"expected {dtype} data aligned to {WIDTHS[dtype]} bytes, got the address {address_of(memory):#x}: "
            "copy it with createTensor"
        )
    tensor = Tensor(borrow(array))
    tensor._generic_code = code
    return tensor


def lend(tensor: Tensor) -> tuple[Opaque, int, int, bool, int]:
    """A hold that pins a tensor's memory, its address and size, whether it is writable, and the bytes newly pinned."""
    if tensor.device is not CPU:
        raise InvalidValueError(f'expected a cpu tensor, got one on {tensor.device}: move it with to("cpu")')
    check_array_length(tensor.nbytes)
    is_pinned_already = is_exposed(tensor._root_value())
    array = export_array(tensor)
    if not array.flags.c_contiguous:  # A buffer has no strides.
        array, is_pinned_already = array.copy(), False
        array.flags.writeable = False
    return (
        Opaque(array),
        address_of(array),
        array.nbytes,
        array.flags.writeable,
        0 if is_pinned_already else array.nbytes,
    )
