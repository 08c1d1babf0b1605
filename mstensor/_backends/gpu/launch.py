"""Runs a shader within the adapter's limits, whatever the size of its arrays and however long it takes."""

import struct
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple, TypeAlias

from mstensor._backends.gpu import native
from mstensor._backends.gpu.adapters import PAGE_ALIGNMENT
from mstensor._backends.gpu.memory import GpuArray, Slab, inherited
from mstensor._backends.gpu.native import Command
from mstensor._backends.gpu.pipelines import Pipeline, Pipelines
from mstensor._backends.gpu.shader import BeyondAdapterError, ShaderSource
from mstensor._base.dtypes import WIDTHS
from mstensor._base.stats import counters

_MAX_GRID_WIDTH = 65535
_MOST_BIND_GROUPS = 8192
_WIDENED = {"b": "u4", "u": "u4", "i": "i4", "f": "f4"}
# Work on this many bytes starts at once. Less waits for company, as a submit costs more than it does.
_WORTH_A_SUBMIT, _WORTH_A_CARDS_SUBMIT = 1 << 20, 32 << 20

# Given a range of workgroups, the range of elements that they touch in each array, or None for all of one.
Span: TypeAlias = tuple[int, int] | None
Reach: TypeAlias = Callable[[int, int], Sequence[Span]]


class _Pages(NamedTuple):
    start: int  # In bytes.
    pages: int  # 0 for a buffer bound whole.


class Launch:
    """A shader with its parameters. It is split if its arrays do not fit their bindings, or its work one dispatch."""

    def __init__(
        self,
        pipelines: Pipelines,
        source: ShaderSource,
        groups: int,
        params: Sequence[int],
        reach: Reach | None,
        work: int,
    ) -> None:
        self._pipelines = pipelines
        self._memory = pipelines.memory
        self._source = source
        self._bindings = [*source.shader.inputs, *source.shader.outputs]
        self.inputs = len(source.shader.inputs)
        self._groups = groups
        self._reach = reach
        self._params = _words(params)
        self._page_bytes = self._memory.traits.page_bytes
        self.worth_a_submit = _WORTH_A_CARDS_SUBMIT if self._memory.traits.cooperative else _WORTH_A_SUBMIT
        self._most_groups = max(1, groups * self._memory.traits.max_work // work)
        self._is_heavy = work >= self._memory.traits.max_work // 16
        # What the usual launch needs, which is one dispatch on whole buffers.
        self._pipeline = Pipeline(None, None)
        self._head, self._grid = _words([0, 0, groups]) + self._params, _grid(groups)

    def __call__(self, *arrays: GpuArray, late: Sequence[Any] = ()) -> None:
        """Run on the shader's inputs and then its outputs. `late` has NumPy scalars for the late parameters."""
        slabs, largest, is_lent, has_checks = [], 0, False, False
        for array in arrays:
            slabs.append(slab := array.slab)
            if slab.size > largest:
                largest = slab.size
            if array.is_lent or array.checks:
                is_lent, has_checks = is_lent or array.is_lent, True
        queue = self._memory.queue
        with queue:
            if largest <= self._page_bytes and not (is_lent or self._is_heavy):
                self._dispatch(self.command(slabs, monotonic()), slabs, self.params(late) if late else self._head)
                if queue.on_launch is not None:
                    queue.on_launch(self, arrays, late)
            else:
                for first, stop, pages in list(self._split(slabs, 0, self._groups)):
                    self._dispatch_part(slabs, first, stop, pages, _packed(late))
            # A user may write a lent buffer at any time, so work on it cannot wait.
            if largest >= self.worth_a_submit or is_lent:
                queue.flush()
        if has_checks:
            checks = inherited(arrays)
            for output in arrays[self.inputs :]:
                output.checks = checks

    def params(self, late: Sequence[Any]) -> bytes:
        """Those of one dispatch on whole buffers."""
        return self._head + _packed(late)

    def command(self, slabs: Sequence[Slab], now: float) -> Command:
        """One dispatch on whole buffers. Hold the queue."""
        pipeline, memory = self._pipeline, self._memory
        if pipeline.compiled is None:
            pipeline = self._pipeline = self._pipelines.get(self._source, (0,) * len(slabs))
        pipeline.last_used = now
        key = (pipeline.layout, *slabs)
        bind_group = memory.bind_groups.get(key)
        if bind_group is None:
            if len(memory.bind_groups) >= _MOST_BIND_GROUPS:
                memory.bind_groups.clear()
            bind_group = self._bind_group(pipeline, [(slab.buffer, 0, slab.size) for slab in slabs])
            memory.bind_groups[key] = bind_group
        return pipeline.compiled, bind_group, self._grid

    def _dispatch_part(self, slabs: Sequence[Slab], first: int, stop: int, plan: Sequence[_Pages], late: bytes) -> None:
        windows, bases = [], []
        for binding, slab, (start, pages) in zip(self._bindings, slabs, plan, strict=True):
            offsets = range(start, slab.size, self._page_bytes)[: pages or 1]
            windows += [(slab.buffer, offset, min(self._page_bytes, slab.size - offset)) for offset in offsets]
            if pages:
                bases.append(start // binding.cell_bytes)
        pipeline = self._pipelines.get(self._source, tuple(each.pages for each in plan))
        params = _words([0, first, stop - first]) + self._params + late + _words(bases)
        self._dispatch((pipeline.compiled, self._bind_group(pipeline, windows), _grid(stop - first)), slabs, params)
        if self._is_heavy:
            self._memory.queue.flush_heavy()

    def _dispatch(self, command: Command, slabs: Sequence[Slab], params: bytes) -> None:
        queue = self._memory.queue
        for slab in slabs:
            slab.batch = queue.batch
        queue.dispatch(command, params)
        counters.gpu_dispatches += 1

    def _bind_group(self, pipeline: Pipeline, windows: Sequence[tuple[Any, int, int]]) -> Any:
        queue = self._memory.queue
        params = queue.parameters.windows
        return native.bind_group(queue.device, pipeline.layout, [*params, *windows], first=1 - len(params))

    def _split(self, slabs: Sequence[Slab], first: int, stop: int) -> Iterator[tuple[int, int, list[_Pages]]]:
        """Ranges of workgroups and their pages. A range is halved while it is too much work, or that saves a page."""

        def plan(first: int, stop: int) -> list[_Pages]:
            spans = self._reach(first, stop) if self._reach else [None] * len(slabs)
            return list(map(self._pages, slabs, [WIDTHS[binding.dtype] for binding in self._bindings], spans))

        def bindings(pages: Sequence[_Pages]) -> int:
            return sum(each.pages or 1 for each in pages)

        whole, middle = plan(first, stop), (first + stop) // 2
        if stop - first > self._most_groups or (
            middle > first and min(bindings(plan(first, middle)), bindings(plan(middle, stop))) < bindings(whole)
        ):
            yield from self._split(slabs, first, middle)
            yield from self._split(slabs, middle, stop)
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


def _words(values: Sequence[int]) -> bytes:
    return struct.pack(f"{len(values)}I", *values)


def _packed(numbers: Sequence[Any]) -> bytes:
    """Shaders compute narrow types in 32 bits."""
    return b"".join(
        [(each if each.itemsize >= 4 else each.astype(_WIDENED[each.dtype.kind])).tobytes() for each in numbers]
    )


def _grid(groups: int) -> tuple[int, int]:
    height = -(-groups // _MAX_GRID_WIDTH)
    return -(-groups // height), height
