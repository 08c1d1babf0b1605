"""Host memory. Large arrays come from a pool, because the page faults of a fresh one cost more than filling it."""

import sys
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import OutOfMemoryError
from mstensor._base.limits import HOST, NONE, MemoryCounter, collect, on_cpu, refusal
from mstensor._base.pool import Pool, clear_pools, size_class
from mstensor._base.shapes import Shape
from mstensor._ir.spec import Spec
from mstensor._ir.task import Loop

POOL_LIMIT = 256 << 20
_SMALLEST_POOLED = 256 << 10
# Large arrays of malloc and of the JVM start just past a page's start. A copy to a place just past that in its own page
# is a quarter slower, as the processor takes its loads for its stores. So ours start in the middle of a page.
_PAGE = 4096

pool: Pool[tuple[Array, int]] = Pool(POOL_LIMIT)
# Under a memory limit: the arrays that were made here, which include those of graphs, plans and Java's new tensors.
_allocated = MemoryCounter()


class _Lease:
    """The base of a pooled array and of all its views, so it dies with the last of them."""

    __slots__ = ("__array_interface__", "block", "nbytes")

    def __init__(self, block: tuple[Array, int], nbytes: int, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.block = block
        self.nbytes = nbytes
        self.__array_interface__ = {"data": (block[1], False), "shape": shape, "typestr": dtype.str, "version": 3}

    def __del__(self, pool: Pool[tuple[Array, int]] = pool) -> None:  # Bound early, as globals go first at exit.
        pool.give(self.nbytes, self.block)


def host_empty(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """An uninitialised contiguous array."""
    nbytes = prod(shape) * dtype.itemsize
    is_limited = on_cpu.limit < NONE
    if is_limited and _used() + nbytes > on_cpu.limit:
        collect()
        if (used := _used()) + nbytes > on_cpu.limit:
            raise refusal(HOST, on_cpu.limit, used, nbytes)
    try:
        if nbytes < _SMALLEST_POOLED:
            array = np.empty(shape, dtype)
        else:
            size = size_class(nbytes) if nbytes <= POOL_LIMIT else nbytes
            array = np.asarray(_Lease(pool.take(size) or _aligned_block(size), size, shape, dtype))
    except (MemoryError, ValueError):  # NumPy calls a size beyond the address space a ValueError.
        raise OutOfMemoryError(f"the host has no room for {nbytes} more bytes") from None
    if is_limited:
        _count_while_alive(array)
    return array


def _used() -> int:
    return max(on_cpu.nbytes, _allocated.nbytes)


def _count_while_alive(array: Array) -> None:
    """Its views keep it alive. Idle memory makes way for it."""
    _allocated.nbytes += array.nbytes
    weakref.finalize(array, _count_out, array.nbytes)
    if _allocated.nbytes + pool.nbytes > on_cpu.limit:
        pool.clear()


def _count_out(nbytes: int) -> None:
    _allocated.nbytes -= nbytes


def allocator(spec: Spec) -> Callable[[], Array]:
    """Gives uninitialised arrays of `spec`."""
    return partial(np.empty if spec.nbytes < _SMALLEST_POOLED else host_empty, spec.shape, NUMPY_TYPES[spec.dtype])


def results_of(loop: Loop) -> Callable[[Sequence[Array]], list[Array]]:
    """Gives the memory for a loop's writes from its operands: a donated one's, or else fresh."""
    donors = loop.donated or [None] * len(loop.writes)
    ways = [(donor, each.spec.shape, allocator(each.spec)) for donor, each in zip(donors, loop.writes, strict=True)]
    return lambda data: [allocate() if at is None else data[at].reshape(shape) for at, shape, allocate in ways]


def no_room(result: Spec) -> OutOfMemoryError:
    """The error of a kernel that ran out of memory, for an `except` block. A limit is named."""
    if isinstance(error := sys.exception(), OutOfMemoryError) and on_cpu.limit < NONE:
        return OutOfMemoryError(*error.args)
    return OutOfMemoryError(f"the host has no room for an op to give {result.nbytes} bytes")


def _aligned_block(nbytes: int) -> tuple[Array, int]:
    try:
        memory = np.empty(nbytes + _PAGE, np.uint8)
    except MemoryError:
        clear_pools()
        memory = np.empty(nbytes + _PAGE, np.uint8)
    address = memory.__array_interface__["data"][0]
    return memory, address + (_PAGE // 2 - address) % _PAGE
