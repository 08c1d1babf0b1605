"""Runs kernels within the adapter's limits, whatever the size of their arrays."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import wgpu

from mstensor._backends.gpu.adapters import PAGE_ALIGNMENT, Traits
from mstensor._backends.gpu.memory import GpuArray, Memory, Slab
from mstensor._backends.gpu.queue import PARAMS_WINDOW, Queue
from mstensor._backends.gpu.shader import Kernel, assemble
from mstensor._base.dtypes import WIDTHS
from mstensor._base.stats import counters

_MAX_GRID_WIDTH = 65535
_MOST_BIND_GROUPS = 1024
# Work on this many bytes starts at once. Less waits for company, as a submit costs more than it does.
_WORTH_A_SUBMIT = 1 << 20

# Given a range of workgroups, the range of elements that they touch in each array, or None for all of one.
Span: TypeAlias = tuple[int, int] | None
Reach: TypeAlias = Callable[[int, int], Sequence[Span]]


class BeyondAdapterError(Exception):
    """The adapter cannot run this kernel, so the host must."""


class _Pages(NamedTuple):
    start: int  # In bytes.
    pages: int  # 0 for a buffer bound whole.


class Launcher:
    """Compiles each kernel once, and splits a launch whose arrays do not fit their bindings."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._queue = memory.queue
        self._page_bytes = memory.traits.page_bytes
        # Whether the adapter flushes subnormal numbers. The device finds out before its first other kernel.
        self.flushes = True
        self.compile = lru_cache(512)(partial(_compile, memory.queue, memory.traits))

    def launch(
        self, kernel: Kernel, groups: int, arrays: Sequence[GpuArray], params: Sequence[int], reach: Reach | None = None
    ) -> None:
        """Run `groups` workgroups over `arrays`: the kernel's inputs and then its output."""
        slabs = [array.slab for array in arrays]
        largest = max([slab.size for slab in slabs])
        queue = self._queue
        with queue:
            is_lent = any([array.is_lent for array in arrays])  # noqa: C419
            if largest <= self._page_bytes and not is_lent:
                layout, pipeline = self.compile(kernel, (0,) * len(slabs), self.flushes)
                self._dispatch(pipeline, self._cached_bind_group(layout, slabs), slabs, [0, 0, groups, *params])
            else:
                for first, stop, pages in list(self._split(kernel, slabs, reach, 0, groups)):
                    self._launch_paged(kernel, slabs, pages, [0, first, stop - first, *params])
            # A user may write a lent buffer at any time, so work on it cannot wait.
            if largest >= _WORTH_A_SUBMIT or is_lent:
                queue.flush()

    def _dispatch(self, pipeline: Any, bind_group: Any, slabs: Sequence[Slab], words: Sequence[int]) -> None:
        for slab in slabs:
            slab.batch = self._queue.batch
        height = -(-words[2] // _MAX_GRID_WIDTH)
        params = struct.pack(f"{len(words)}I", *words)
        self._queue.dispatch(pipeline, bind_group, params, -(-words[2] // height), height)
        counters.gpu_dispatches += 1

    def _cached_bind_group(self, layout: Any, slabs: Sequence[Slab]) -> Any:
        cache, key = self._memory.bind_groups, (layout, *slabs)
        bind_group = cache.get(key)
        if bind_group is None:
            if len(cache) >= _MOST_BIND_GROUPS:
                cache.clear()
            bind_group = cache[key] = self._bind_group(layout, [(slab.buffer, 0, slab.size) for slab in slabs])
        return bind_group

    def _bind_group(self, layout: Any, windows: Sequence[tuple[Any, int, int]]) -> Any:
        entries = [
            {"binding": slot, "resource": {"buffer": buffer, "offset": offset, "size": size}}
            for slot, (buffer, offset, size) in enumerate([(self._queue.params_buffer, 0, PARAMS_WINDOW), *windows])
        ]
        return self._queue.device.create_bind_group(layout=layout, entries=entries)

    def _launch_paged(self, kernel: Kernel, slabs: Sequence[Slab], plan: Sequence[_Pages], words: list[int]) -> None:
        windows = []
        for binding, slab, (start, pages) in zip([*kernel.inputs, kernel.output], slabs, plan, strict=True):
            offsets = range(start, slab.size, self._page_bytes)[: pages or 1]
            windows += [(slab.buffer, offset, min(self._page_bytes, slab.size - offset)) for offset in offsets]
            if pages:
                words.append(start // binding.cell_bytes)
        layout, pipeline = self.compile(kernel, tuple(each.pages for each in plan), self.flushes)
        self._dispatch(pipeline, self._bind_group(layout, windows), slabs, words)

    def _split(
        self, kernel: Kernel, slabs: Sequence[Slab], reach: Reach | None, first: int, stop: int
    ) -> Iterator[tuple[int, int, list[_Pages]]]:
        """Ranges of workgroups and their pages. A range is halved for as long as that saves a page."""

        def plan(first: int, stop: int) -> list[_Pages]:
            spans = reach(first, stop) if reach else [None] * len(slabs)
            widths = [WIDTHS[binding.dtype] for binding in [*kernel.inputs, kernel.output]]
            return list(map(self._pages, slabs, widths, spans))

        def bindings(pages: Sequence[_Pages]) -> int:
            return sum(each.pages or 1 for each in pages)

        whole, middle = plan(first, stop), (first + stop) // 2
        if middle > first and min(bindings(plan(first, middle)), bindings(plan(middle, stop))) < bindings(whole):
            yield from self._split(kernel, slabs, reach, first, middle)
            yield from self._split(kernel, slabs, reach, middle, stop)
        elif bindings(whole) > self._memory.traits.max_bindings:
            raise BeyondAdapterError
        else:
            yield first, stop, whole

    def _pages(self, slab: Slab, width: int, span: Span) -> _Pages:
        if slab.size <= self._page_bytes:
            return _Pages(0, 0)
        low, high = (0, slab.size) if span is None else (span[0] * width, min(span[1] * width, slab.size))
        start = min(low, slab.size - 1) // PAGE_ALIGNMENT * PAGE_ALIGNMENT
        return _Pages(start, max(1, -(-(high - start) // self._page_bytes)))


def _compile(queue: Queue, traits: Traits, kernel: Kernel, pages: tuple[int, ...], flushes: bool) -> tuple[Any, Any]:
    """The kernel's bind group layout and pipeline."""
    device, queue.has_new_pipeline = queue.device, True
    kinds = ["read-only-storage"] * sum(count or 1 for count in pages[:-1]) + ["storage"] * (pages[-1] or 1)
    buffers = [{"type": "uniform", "has_dynamic_offset": True}, *({"type": kind} for kind in kinds)]
    layout = device.create_bind_group_layout(
        entries=[
            {"binding": slot, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": buffer}
            for slot, buffer in enumerate(buffers)
        ]
    )
    module = device.create_shader_module(code=assemble(kernel, pages, traits, flushes))
    return layout, device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": module, "entry_point": "main"},
    )
