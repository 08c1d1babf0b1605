"""Compiled shaders. A software driver keeps megabytes for each, so their number is bounded, and idle ones go."""

import time
import warnings
from contextlib import suppress
from typing import Any

import wgpu

from mstensor._backends.gpu import glibc, native
from mstensor._backends.gpu.memory import Memory
from mstensor._backends.gpu.queue import is_out_of_memory
from mstensor._backends.gpu.shader import BeyondAdapterError, ShaderSource, assemble
from mstensor._base.errors import MSTensorError

MOST_PIPELINES = 256
KEPT_WHEN_IDLE = 32
IDLE_SECONDS = 60.0


class Pipeline:
    """`compiled` is None once it has been dropped, or if the adapter refused it."""

    __slots__ = ("compiled", "last_used", "layout")

    def __init__(self, layout: Any, compiled: Any) -> None:
        self.layout = layout
        self.compiled = compiled
        self.last_used = time.monotonic()


class Pipelines:
    """One device's pipelines. Use them while holding its queue."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._known: dict[tuple[ShaderSource, tuple[int, ...]], Pipeline] = {}
        self._layouts: dict[tuple[int, int], Any] = {}
        memory.on_sweep.append(self._drop_idle)

    def __len__(self) -> int:
        return len(self._known)

    def get(self, source: ShaderSource, pages: tuple[int, ...]) -> Pipeline:
        """`pages` has one count for each input and output, with 0 for a buffer bound whole."""
        pipeline = self._known.get((source, pages))
        if pipeline is None:
            self._keep(MOST_PIPELINES - 1, time.monotonic())
            pipeline = self._known[source, pages] = self._compile(source, pages)
        pipeline.last_used = time.monotonic()
        if pipeline.compiled is None:
            raise BeyondAdapterError
        return pipeline

    def clear(self) -> None:
        self._keep(0, float("inf"))
        self._layouts.clear()
        self.memory.bind_groups.clear()

    def _drop_idle(self) -> None:
        if (count := len(self._known)) > KEPT_WHEN_IDLE:
            with suppress(MSTensorError), self.memory.queue:
                self._keep(KEPT_WHEN_IDLE, time.monotonic() - IDLE_SECONDS)
            if len(self._known) < count:
                glibc.trim_heap()

    def _keep(self, count: int, since: float) -> None:
        """Drop all but the `count` that were used last, and those used after `since`."""
        if (excess := len(self._known) - count) > 0:
            for key, pipeline in sorted(self._known.items(), key=lambda item: item[1].last_used)[:excess]:
                if pipeline.last_used <= since:
                    pipeline.compiled = pipeline.layout = None
                    del self._known[key]

    def _compile(self, source: ShaderSource, pages: tuple[int, ...]) -> Pipeline:
        queue, counts, inputs = self.memory.queue, [count or 1 for count in pages], len(source.shader.inputs)
        layout = self._layout(sum(counts[:inputs]), sum(counts[inputs:]))
        try:
            module = native.shader_module(queue.device, assemble(source, pages, self.memory.traits))
            compiled = queue.device.create_compute_pipeline(
                layout=queue.device.create_pipeline_layout(bind_group_layouts=[layout, *queue.parameters.layouts]),
                compute={"module": module, "entry_point": "main"},
            )
        except wgpu.GPUError as error:
            if is_out_of_memory(error):
                raise
            warnings.warn(f"the gpu could not compile a kernel, so the host will run it: {error}", stacklevel=1)
            return Pipeline(None, None)
        queue.has_new_pipeline = True
        return Pipeline(layout, compiled)

    def _layout(self, inputs: int, outputs: int) -> Any:
        """Shaders share layouts, and so bind groups."""
        if (inputs, outputs) not in self._layouts:
            queue, kinds = self.memory.queue, ["read-only-storage"] * inputs + ["storage"] * outputs
            arrays = [
                {"binding": slot, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for slot, kind in enumerate(kinds, 1)
            ]
            entries = [*queue.parameters.entries, *arrays]
            self._layouts[inputs, outputs] = queue.device.create_bind_group_layout(entries=entries)
        return self._layouts[inputs, outputs]
