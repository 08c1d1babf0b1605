"""Tensors in shared memory.

A region is an anonymous file. It has no name to clean up, so the kernel frees it with its last descriptor or mapping,
however their processes end.
"""

import ctypes
import errno
import os
import stat
import sys
import threading
import weakref
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, WIDTHS, Array, as_dtype
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.records import SharedBuffer, TensorDescriptor
from mstensor._base.shapes import Shape, as_integers, checked_shape
from mstensor._functions.quantization import check_storage, checked_quantization
from mstensor._io.paths import file_errors
from mstensor._tensor.exports import borrow
from mstensor._tensor.operands import refuse_lost_gradient
from mstensor._tensor.tensor import Tensor, checked_tensor

# Linux's numbers. A Python that was built against an old C library, as conda-forge's is, has no names for them.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SHRINK, _F_SEAL_GROW = 1033, 2, 4


class _Region:
    """Owns a descriptor, which closes with the last tensor on it. Each array keeps its own mapping alive."""

    def __init__(self, record: SharedBuffer) -> None:
        self.record = record
        self.close = weakref.finalize(self, os.close, record.fd)
        self._locks: dict[int, AbstractContextManager[Any]] = {}

    @property
    def lock(self) -> AbstractContextManager[Any]:
        # One for each process, since a fork may copy a lock while another thread holds it.
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def map(self, shape: Shape, dtype: DataType) -> Array:
        import mmap

        record = self.record
        if record.data_size == 0:  # There is no mapping of no bytes.
            return np.empty(shape, NUMPY_TYPES[dtype])
        skipped = record.offset % mmap.ALLOCATIONGRANULARITY
        memory = mmap.mmap(record.fd, skipped + record.data_size, offset=record.offset - skipped)
        return np.frombuffer(memory, NUMPY_TYPES[dtype], offset=skipped).reshape(shape)


def share(t: Tensor) -> Tensor:
    """A new `cpu` tensor with `t`'s value in shared memory. Its `describe()` tells another process where that is."""
    node = checked_tensor(t)._concrete()
    refuse_lost_gradient(t, "share", "the tensor itself")
    size = max(node.nbytes, 1)
    with file_errors(f"{size} bytes of shared memory"), ExitStack() as undo:
        region = _Region(SharedBuffer(_anonymous_file(), size, 0, node.nbytes))
        undo.callback(region.close)  # An error's traceback would keep it open.
        _fix_size(region.record.fd, size)
        array = t.numpy(out=region.map(node.shape, node.dtype))
        undo.pop_all()
    return _tensor_on(region, array)._labelled_like(t)


def from_descriptor(d: TensorDescriptor, *, fd: int | None = None) -> Tensor:
    """A `cpu` tensor on the shared memory that a record describes, with no copy.

    `fd` stands in for the record's own, whose number means nothing in another process. The tensor keeps a duplicate,
    so the descriptor stays the caller's to close.
    """
    if not (isinstance(d, TensorDescriptor) and isinstance(d.data, SharedBuffer)):
        raise InvalidTypeError(f"expected a TensorDescriptor with a SharedBuffer, got {d!r}")
    dtype = as_dtype(d.data_type)
    shape = checked_shape(d.dims, dtype)
    record = _checked_record(d.data if fd is None else replace(d.data, fd=fd), shape, dtype)
    quantization = checked_quantization(d.quant_params, d.quant_axis, shape) if d.quant_params else None
    if quantization is not None:
        check_storage(quantization, dtype)
    with file_errors(f"descriptor {record.fd}"), ExitStack() as undo:
        region = _Region(replace(record, fd=os.dup(record.fd)))
        undo.callback(region.close)
        result = undo.enter_context(_tensor_on(region, region.map(shape, dtype)))._labelled(d.name, d.format)
        undo.pop_all()
    result._quantization = quantization
    return result


def _anonymous_file() -> int:
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, f"expected Linux, got {sys.platform}")
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"mstensor", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if fd < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    return fd


def _fix_size(fd: int, size: int) -> None:
    """Touching a page that the kernel cannot supply, or that a peer has cut off, would kill the process."""
    import fcntl

    os.posix_fallocate(fd, 0, size)
    fcntl.fcntl(fd, _F_ADD_SEALS, _F_SEAL_SHRINK | _F_SEAL_GROW)


def _checked_record(record: SharedBuffer, shape: Shape, dtype: DataType) -> SharedBuffer:
    fields = record.fd, record.buffer_size, record.offset, record.data_size
    fd, buffer_size, offset, data_size = as_integers(fields, "SharedBuffer")
    width = WIDTHS[dtype]
    if not 0 <= fd < 2**31:
        raise InvalidValueError(f"expected the record of a tensor from share(), got one with fd {fd}")
    if data_size != prod(shape) * width:
        raise InvalidValueError(f"expected data_size {prod(shape) * width} for {dtype} of {shape}, got {data_size}")
    if not 0 <= offset <= buffer_size - data_size:
        raise InvalidValueError(f"expected data within buffer_size {buffer_size}, got {data_size} bytes at {offset}")
    if offset % width:
        raise InvalidValueError(f"expected an offset that is a multiple of {width} for {dtype}, got {offset}")
    with file_errors(f"descriptor {fd}"):
        status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode):
        raise InvalidValueError(f"expected shared memory behind descriptor {fd}, got a socket, pipe, folder or device")
    if status.st_size < buffer_size:
        raise InvalidValueError(f"expected a region of {buffer_size} bytes behind fd {fd}, got {status.st_size}")
    return SharedBuffer(fd, buffer_size, offset, data_size)


def _tensor_on(region: _Region, array: Array) -> Tensor:
    result = Tensor(borrow(array))
    result._region = region
    return result
