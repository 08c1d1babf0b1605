"""Device memory. Buffers are pooled and never destroyed: wgpu releases one once no queued work can use it."""

from __future__ import annotations

import itertools
import mmap
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

import wgpu

from mstensor._backends.gpu.adapters import Traits
from mstensor._backends.gpu.queue import Queue, is_out_of_memory
from mstensor._base import limits
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._base.errors import MSTensorError, OutOfMemoryError
from mstensor._base.pool import Pool, clear_pools, size_class

# Kernels count elements in 32 bits, with room for a workgroup to overshoot.
MAX_ELEMENTS = (1 << 31) - 1
# What wgpu may take from the driver at once, for a small buffer or for the staging of a submit, and a little more.
_DRIVER_BLOCK = 136 << 20
_USAGE = wgpu.BufferUsage
_serials = itertools.count()


class Slab:
    """A buffer, and the last batch that used it.

    The pool hands out the oldest slab first. Work that repeats then meets the same slabs, whose bind groups it has.
    """

    __slots__ = ("batch", "buffer", "serial", "size")

    def __init__(self, buffer: wgpu.GPUBuffer, size: int) -> None:
        self.buffer = buffer
        self.size = size
        self.batch = -1
        self.serial = next(_serials)


class FaultCheck:
    """Whether a kernel found a fault in its input. Until that is known, `settle` finds out."""

    __slots__ = ("error", "settle")

    def __init__(self, settle: Callable[[], None]) -> None:
        self.settle: Callable[[], None] | None = settle
        self.error: MSTensorError | None = None


class GpuArray:
    """A value's hold on a slab, which goes back to the pool when the last node lets go."""

    __slots__ = ("checks", "is_lent", "memory", "size", "slab")

    def __init__(self, slab: Slab, size: int, memory: Memory) -> None:
        self.slab = slab
        self.size = size
        self.memory = memory
        self.is_lent = False
        self.checks: tuple[FaultCheck, ...] = ()  # A launch passes them on from its inputs to its outputs.

    def raise_faults(self) -> None:
        """Raise if the value came of a fault, which may take waiting for it."""
        for check in self.checks:
            if settle := check.settle:
                settle()
            if check.error:
                raise copy(check.error)
        self.checks = ()

    def lend(self) -> wgpu.GPUBuffer:
        """The buffer with all its pending work submitted, for a user to keep. It will never be reused."""
        self.raise_faults()
        with self.memory.queue:
            pooled = self.slab
            self.memory.queue.flush()
            if pooled.size != self.size:  # A user's kernel may go by the buffer's length, so it gets no spare room.
                exact = Slab(self.memory.create(self.size, self.memory.usage), self.size)
                self.memory.queue.flush((pooled.buffer, 0, exact.buffer, 0, self.size))
                self.slab = exact
            self.is_lent = True
            self.memory.forget(pooled)
        return self.slab.buffer

    def __del__(self) -> None:
        if not self.is_lent:
            self.memory.pool.give(self.slab.size, self.slab, self.slab.serial)


def inherited(arrays: Iterable[GpuArray]) -> tuple[FaultCheck, ...]:
    """The checks of a value that comes of these: those that are open, or else one that has proved true."""
    checks = [check for array in arrays for check in array.checks if check.settle or check.error]
    return tuple([check for check in checks if check.error][:1] or dict.fromkeys(checks))


class Memory:
    """One device's buffers."""

    def __init__(self, queue: Queue, traits: Traits) -> None:
        self._limit = limits.limit_of(limits.GPU)
        self.queue = queue
        self.traits = traits
        # Bind groups recur as pooled buffers do. They also keep their buffers alive, so they go when any buffer does.
        self.bind_groups: dict[tuple[Any, ...], wgpu.GPUBindGroup] = {}
        # A tensor in a garbage cycle returns its slab to the pool. Without this root, the collector would finalise the
        # buffer in the same pass, and the pool would hand out a released one.
        self._slabs: set[Slab] = set()
        self._nbytes = 0  # Of `_slabs`.
        self._has_forgotten = False
        self.on_sweep: list[Callable[[], None]] = []
        self.pool: Pool[Slab] = Pool(traits.pool_limit, self.forget, self._reclaim)
        self._always_fits = min(traits.page_bytes, traits.max_buffer)
        self.usage = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
        if traits.mappable:
            self.usage |= _USAGE.MAP_READ | _USAGE.MAP_WRITE

    def allocator(self, count: int, dtype: DataType) -> Callable[[], GpuArray]:
        """Gives uninitialised room for `count` elements, padded to a multiple of four and never empty."""
        size = (count + -count % 4 or 4) * WIDTHS[dtype]
        self.check_size(count, dtype)
        room = size_class(size)
        if room > self._always_fits:  # Spare room must never cost a kernel another page, or be refused.
            room = min(room, size + -size % self.traits.page_bytes)
            room = room if room <= min(self.traits.max_buffer, self.traits.pool_limit) else size

        return partial(self.array, room, size)

    def array(self, room: int, size: int) -> GpuArray:
        """`size` uninitialised bytes in a slab of `room`."""
        self.queue.check()
        return GpuArray(self.pool.take(room) or self._new_slab(room), size, self)

    def _new_slab(self, size: int) -> Slab:
        if self._nbytes - self.pool.nbytes + size > self._limit:
            limits.collect()
        with self.queue:
            if self._nbytes + size > self._limit:
                self.pool.clear()
                if self._nbytes + size > self._limit:
                    raise limits.refusal(limits.GPU, self._limit, self._nbytes, size)
                self.queue.wait()  # Queued work keeps released buffers alive.
            slab = Slab(self.create(size, self.usage), size)
            self._slabs.add(slab)
            self._nbytes += size
        return slab

    def check_size(self, count: int, dtype: DataType) -> None:
        """Refuse what no buffer of this adapter can hold."""
        if count > MAX_ELEMENTS or (count + -count % 4) * WIDTHS[dtype] > self.traits.max_buffer:
            raise OutOfMemoryError(
                f"expected a gpu tensor of at most {self.traits.max_buffer} bytes and {MAX_ELEMENTS} elements, "
                f"got {count * WIDTHS[dtype]} bytes in {count} elements"
            )

    def forget(self, slab: Slab) -> None:
        """Let a slab's buffer be released."""
        with suppress(KeyError):
            self._slabs.remove(slab)
            self._nbytes -= slab.size
        self.bind_groups.clear()
        self._has_forgotten = True

    def _reclaim(self) -> None:
        """wgpu frees released buffers only during a submit, which an idle program never makes."""
        for drop_idle in self.on_sweep:
            drop_idle()
        if self._has_forgotten:
            self._has_forgotten = False
            with suppress(MSTensorError), self.queue:
                self.queue.flush(even_if_empty=True)

    def create(self, size: int, usage: int) -> wgpu.GPUBuffer:
        """A new buffer, for which idle memory makes way."""
        with self.queue:
            if (buffer := self._try_create(size, usage)) is None:
                clear_pools()
                self.queue.wait()
                buffer = self._try_create(size, usage)
        if buffer is None:
            raise OutOfMemoryError(f"the gpu has no room for {size} more bytes")
        return buffer

    def _try_create(self, size: int, usage: int) -> wgpu.GPUBuffer | None:
        if self.traits.mappable and not _host_has_room(max(size, _DRIVER_BLOCK) + _DRIVER_BLOCK):
            return None
        try:
            return self.queue.device.create_buffer(size=size, usage=usage)
        except wgpu.GPUError as error:
            if not is_out_of_memory(error):
                raise
        return None


def _host_has_room(size: int) -> bool:
    """Under an address space limit, Mesa 26 reports success for memory that it could not map, and then crashes."""
    try:
        mmap.mmap(-1, size).close()
    except OSError:
        return False
    return True
