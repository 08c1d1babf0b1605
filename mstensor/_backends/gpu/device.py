"""A `gpu` device: a context, and the choice of a kernel for each task."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from typing import Any
from weakref import WeakSet

from mstensor._backends.cpu.device import CPU
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import elementwise, reduction
from mstensor._backends.gpu.kernels.table import PRIMITIVES
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.recording import Recorded
from mstensor._backends.gpu.shader import BeyondAdapterError
from mstensor._backends.gpu.unfusing import step_by_step
from mstensor._base.caches import Cache, clear_caches
from mstensor._base.dtypes import NUMPY_TYPES
from mstensor._base.stats import counters
from mstensor._ir.batch import Batch, Share
from mstensor._ir.device import DeviceValue, Fusing
from mstensor._ir.node import given
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Task, results_of, then_epilogue
from mstensor._ir.window import whole
from mstensor._ops.blocked_attention import ATTEND
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.matmul import MATMUL

# Metal has 31 slots for all of a kernel's buffers.
_MOST_BUFFERS = 29
_MOST_WRITES = 4
_MOST_COPIERS = 256
_MOST_IN_A_BATCH = 32


class Gpu(Context):
    """Its values are storage buffers."""

    defers_faults = True

    def __init__(self, role: str = "", **overrides: Any) -> None:
        super().__init__(**overrides)
        self._role = role
        self._copiers: Cache[Spec, Kernel] = Cache(_MOST_COPIERS)
        self._recordable: WeakSet[Kernel] = WeakSet()
        self.fusing = Fusing(
            tensors=min(self.traits.max_bindings, _MOST_BUFFERS),
            writes=_MOST_WRITES,
            broadcasts=True,
            longest_row=reduction.longest_row(self.traits),
            windowed={op for op, row in PRIMITIVES.items() if row.takes_windows},
            epilogues={op for op, row in PRIMITIVES.items() if row.takes_epilogue},
            narrow={ATTEND},
            tiled={MATMUL, CONVOLVE},
            coalesces=self.traits.cooperative,
        )

    def __repr__(self) -> str:
        return f"gpu ({', '.join(filter(None, [self.name, self._role]))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name("mstensor._backends.devices:resolve_device"), (self.kind,)

    def duplicate(self, value: DeviceValue) -> GpuArray:
        spec = value.spec
        if not spec.size:
            return self.empty(spec.shape, spec.dtype)
        copier = self._copiers.get(spec) or self._copiers.put(
            spec, self.prepare(elementwise.converting(Read(spec, whole(spec.shape)), spec))
        )
        copy: GpuArray = copier(value.data)
        return copy

    def raise_faults(self, data: Iterable[GpuArray]) -> None:
        for each in data:
            each.raise_faults()

    def prepare(self, task: Task) -> Kernel:
        for spec in results_of(task):
            self.check_size(spec.shape, spec.dtype)
        fallback = cache(lambda: self._fallback(task))
        try:
            kernel = self._on_adapter(task)
        except BeyondAdapterError:
            return fallback()

        def run(*data: Any) -> Any:
            try:
                return kernel(*data)
            except BeyondAdapterError:  # Only now are the pages counted, and the shader compiled.
                return fallback()(*data)

        if isinstance(task, Loop) or PRIMITIVES[task.op].only_launches:
            self._recordable.add(run)
        return run

    def share_of_batch(self, kernel: Kernel) -> Share | None:
        return Share(None, 1 / _MOST_IN_A_BATCH) if kernel in self._recordable else None

    def batched(self, batch: Batch) -> Kernel:
        return Recorded(self.memory, batch)

    def close(self) -> None:
        """Free the tensors, and release the device with all its memory."""
        self.queue.close()
        while self.tensors:  # Freeing a tensor that has slices leaves them another.
            self.tensors.popitem()[1].free()
        for pool in (self.memory.pool, *self.transfers.staging.values()):
            pool.limit = 0
            pool.clear()
        clear_caches()
        self.checks.close()
        self.pipelines.clear()

    def _on_adapter(self, task: Task) -> Kernel:
        if isinstance(task, Loop):
            return reduction.prepare(self, task) if task.axes else elementwise.prepare(self, task)
        if task.op not in PRIMITIVES:
            raise BeyondAdapterError
        return PRIMITIVES[task.op].prepare(self, task)

    def _fallback(self, task: Task) -> Kernel:
        """A fused task is taken apart, so that the host runs only the ops that it would run in eager mode."""
        if isinstance(task, Loop):
            is_fused = len(task.program) > 1
            return step_by_step(task, self.prepare) if is_fused else self._on_host(task, task.writes[0].spec)
        if task.epilogue is None:
            return self._on_host(task, task.result)
        return then_epilogue(task, self.prepare(task._replace(epilogue=None)), self.prepare(task.epilogue))

    def _on_host(self, task: Task, result: Spec) -> Kernel:
        self.check_size(result.shape, result.dtype)
        specs = [each.spec for each in task.reads]
        if isinstance(task, Call) and task.op in self.fusing.tiled:  # NumPy would sum in the operands' type.
            reads = [Read(spec_of(spec.shape, result.dtype, self), window) for spec, window in task.reads]
            task = task._replace(reads=tuple(reads))
        kernel, types = CPU.prepare(task), [NUMPY_TYPES[each.spec.dtype] for each in task.reads]

        def on_host(spec: Spec, data: Any, dtype: Any) -> Any:
            return data if spec.is_scalar else self.host(given(spec, data)).astype(dtype, copy=False)

        def run(*data: Any) -> GpuArray:
            found = kernel(*map(on_host, specs, data, types))
            counters.host_fallbacks += 1
            return self.upload(found)

        return run
