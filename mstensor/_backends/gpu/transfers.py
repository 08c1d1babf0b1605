"""Copies between host and device. wgpu's own `write_buffer` and `read_buffer` take 9 to 16 times a plain copy."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import wgpu

from mstensor._backends.gpu import native
from mstensor._backends.gpu.memory import GpuArray, Memory, Slab
from mstensor._base.copying import copy
from mstensor._base.dtypes import Array
from mstensor._base.events import span
from mstensor._base.interrupts import uninterrupted
from mstensor._base.pool import Pool

STAGING_SIZE = 16 << 20
# Up to here, a queued write is quicker than waiting for a map.
_SMALL_WRITE = 1 << 20
_READ, _WRITE = wgpu.MapMode.READ, wgpu.MapMode.WRITE
_STAGING_USAGE = {
    _READ: wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST,
    _WRITE: wgpu.BufferUsage.MAP_WRITE | wgpu.BufferUsage.COPY_SRC,
}


class Transfers:
    """Maps storage buffers where the adapter shares the host's memory, and otherwise goes through pooled staging."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._queue = memory.queue
        self.staging: dict[int, Pool[Slab]] = {mode: Pool(2 * STAGING_SIZE) for mode in _STAGING_USAGE}

    def upload(self, source: Array, target: GpuArray) -> None:
        """Copy a contiguous array into fresh device memory."""
        data, slab, queue = source.reshape(-1).view(np.uint8), target.slab, self._queue
        with span("transfer", "cpu to gpu", data.size), queue:
            if data.size <= _SMALL_WRITE:
                if slab.batch == queue.batch:  # The batch still reads what the buffer held before.
                    queue.flush()
                queue.write(slab.buffer, data.tobytes() + bytes(-data.size % 4) if data.size % 4 else data)
                return
            queue.flush()  # The adapter works on that while the host copies.
            if self._memory.traits.mappable:
                self._fill(slab, data)
                return
            for start in range(0, data.size, STAGING_SIZE):
                piece = data[start : start + STAGING_SIZE]
                with self._staging(_WRITE, piece.size) as staging:
                    self._fill(staging, piece)
                    queue.flush((staging.buffer, 0, slab.buffer, start, _whole_words(piece.size)))

    def download(self, source: GpuArray, target: Array) -> None:
        """Copy device memory into a contiguous array."""
        data, buffer, queue = target.reshape(-1).view(np.uint8), source.slab.buffer, self._queue
        with span("transfer", "gpu to cpu", data.size), queue:
            if self._memory.traits.mappable:
                queue.flush(even_if_empty=True)  # A user may have queued a write to a lent buffer.
                self._read(buffer, data)
                return
            if source.is_lent:
                _refuse_if_destroyed(queue.device, buffer)
            for start in range(0, data.size, STAGING_SIZE):
                piece = data[start : start + STAGING_SIZE]
                with self._staging(_READ, piece.size) as staging:
                    queue.flush((buffer, start, staging.buffer, 0, _whole_words(piece.size)))
                    self._read(staging.buffer, piece)

    def _fill(self, slab: Slab, data: Array) -> None:
        if not self._queue.has_done(slab.batch):
            self._queue.wait()
        self._exchange(slab.buffer, _WRITE, data)

    def _read(self, buffer: wgpu.GPUBuffer, data: Array) -> None:
        self._queue.wait()
        self._exchange(buffer, _READ, data)

    def _exchange(self, buffer: wgpu.GPUBuffer, mode: int, data: Array) -> None:
        """Read the start of a mappable buffer into `data`, or write it from there.

        wgpu maps a buffer once the submits that use it are done. Nothing can stop that wait, so callers wait first.
        """
        with uninterrupted(), native.mapped(self._queue.device, buffer, mode, _whole_words(data.size)) as memory:
            view = np.frombuffer(memory, np.uint8, data.size)
            try:
                copy(view, data) if mode == _READ else copy(data, view)
            finally:
                del view, memory  # They are about to dangle, and a traceback would keep them.

    @contextmanager
    def _staging(self, mode: int, nbytes: int) -> Iterator[Slab]:
        """The one that was used longest ago, or a new one if that is still in use and the pool has room for both."""
        pool, size = self.staging[mode], max(256, 1 << (nbytes - 1).bit_length())
        slab = pool.take(size)
        if slab and pool.nbytes + 2 * size <= pool.limit and not self._queue.has_done(slab.batch):
            pool.give(size, slab, slab.batch)
            slab = None
        slab = slab or Slab(self._memory.create(size, _STAGING_USAGE[mode]), size)
        yield slab
        slab.batch = self._queue.batch - 1  # The block has submitted its copy.
        pool.give(size, slab, slab.batch)


def _refuse_if_destroyed(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer) -> None:
    """Binding a buffer that its user has destroyed raises, where copying from it would end the process."""
    entry = {"binding": 0, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": "storage"}}
    native.bind_group(device, device.create_bind_group_layout(entries=[entry]), [(buffer, 0, 4)])


def _whole_words(nbytes: int) -> int:
    return nbytes + -nbytes % 4
