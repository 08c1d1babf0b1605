"""A `gpu` device, whose values are storage buffers."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.gpu import adapters
from mstensor._backends.gpu.deferred import Deferred
from mstensor._backends.gpu.kernels import elementwise, matmul, movement, reduction
from mstensor._backends.gpu.kernels.elementwise import Input
from mstensor._backends.gpu.launcher import BeyondAdapterError, Launcher
from mstensor._backends.gpu.memory import GpuArray, Memory
from mstensor._backends.gpu.queue import Queue
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._backends.gpu.transfers import Transfers
from mstensor._base.caches import clear_caches
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, from_numpy
from mstensor._base.errors import DeviceError
from mstensor._base.shapes import Shape
from mstensor._base.stats import counters
from mstensor._ir import task as tasks
from mstensor._ir.device import Device, Fusing, Held
from mstensor._ir.node import Node, given, leaf
from mstensor._ir.op import Op
from mstensor._ir.task import Call, Loop, Task, split_at_fold
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.taking import TAKE, UNTAKE

_MOVEMENTS: dict[Op, Callable[["Gpu", Node, Sequence[Node]], GpuArray]] = {
    ASSEMBLE: movement.assemble,
    TAKE: movement.take,
}
_ARITHMETIC: dict[Op, Callable[["Gpu", Node, Sequence[Node]], GpuArray]] = {UNTAKE: movement.untake, MATMUL: matmul.run}
_SUBNORMAL_PROBE = Kernel([], Binding("out", float32), ["bits"], 1, "out(0u, bitcast<f32>(params.bits) * 3.0);")


class Gpu(Device):
    """A wgpu device on the best adapter. `overrides` replace its traits, so that any adapter can run every form."""

    kind = "gpu"

    def __init__(self, role: str = "", **overrides: Any) -> None:
        adapter = adapters.best()
        self.traits = replace(adapters.traits_of(adapter), **overrides)
        # Metal has 31 slots for all of a kernel's buffers.
        self.fusing = Fusing(min(self.traits.max_bindings, 29), 1, True, 0, (), ())
        self._description = ", ".join(filter(None, [adapter.info["device"], role]))
        try:
            self.queue = Queue(adapter.request_device_sync(required_features=self.traits.features))
        except RuntimeError as error:
            raise DeviceError(f"expected a device from {adapters.summary(adapter)}, got: {error}") from error
        self.memory = Memory(self.queue, self.traits)
        self.launcher = Launcher(self.memory)
        self._transfers = Transfers(self.memory)
        self.launcher.flushes = self._flushes_subnormals()

    def __repr__(self) -> str:
        return f"gpu ({self._description})"

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name("mstensor._backends.devices:resolve_device"), (self.kind,)

    def empty(self, shape: Shape, dtype: DataType) -> GpuArray:
        return self.memory.allocate(prod(shape), dtype)

    def check_size(self, shape: Shape, dtype: DataType) -> None:
        self.memory.check_size(prod(shape), dtype)

    def adopt(self, array: Array) -> GpuArray:
        return self.upload(array)

    def defer(self, array: Array) -> GpuArray:
        self.queue.check()
        self.check_size(array.shape, from_numpy(array.dtype))
        return Deferred(array, self.memory, self.upload)

    def is_deferred(self, data: GpuArray) -> bool:
        return type(data) is Deferred

    def upload(self, array: Array) -> GpuArray:
        data = self.empty(array.shape, from_numpy(array.dtype))
        if array.size:
            self._transfers.upload(array if array.flags.c_contiguous else CPU.upload(array), data)
        return data

    def host(self, value: Held) -> Array:
        out = CPU.empty(value.spec.shape, value.spec.dtype)
        self.download(value, out)
        return out

    def download(self, value: Held, out: Array) -> None:
        if type(value.data) is Deferred and (waiting := value.data.waiting) is not None:
            np.copyto(out, waiting.reshape(out.shape))
        elif not out.flags.c_contiguous:
            np.copyto(out, self.host(value))
        elif out.size:
            self._transfers.download(value.data, out)

    def duplicate(self, value: Held) -> GpuArray:
        spec = value.spec
        return movement.duplicate(self, given(spec, value.data)) if spec.size else self.empty(spec.shape, spec.dtype)

    def prepare(self, task: Task) -> tasks.Kernel:
        if isinstance(task, Loop) and task.goes_on_from_fold:
            return split_at_fold(task, self.prepare)

        def run(*data: Any) -> GpuArray:
            try:
                return self._call(task, data) if isinstance(task, Call) else self._loop(task, data)
            except BeyondAdapterError:
                return self._on_host(task, data)

        return run

    def _call(self, call: Call, data: Sequence[GpuArray]) -> GpuArray:
        node = given(call.result).with_params(call.params)
        inputs = [
            leaf(each, read.window.shape, read.spec.dtype, self) for each, read in zip(data, call.reads, strict=True)
        ]
        if call.op in _MOVEMENTS:
            return _MOVEMENTS[call.op](self, node, inputs)
        if call.op not in _ARITHMETIC or not self.traits.computes(node.dtype):
            raise BeyondAdapterError
        return _ARITHMETIC[call.op](self, node, inputs)

    def _loop(self, loop: Loop, data: Sequence[Any]) -> GpuArray:
        node, first = given(loop.writes[0].spec), loop.reads[0]
        if loop.is_copy and not first.spec.is_scalar:
            return movement.gather(self, node, data[0], first.window)
        operands = [
            Input(each, read.spec.dtype, None if read.is_whole or read.spec.is_scalar else read.window)
            for each, read in zip(data, loop.reads, strict=True)
        ]
        if not loop.axes:
            return elementwise.run(self, loop.program, operands, loop.size)
        *prologue, (node.op, _, _) = loop.program
        dtype = prologue[-1].dtype if prologue else first.spec.dtype
        if not (self.traits.computes(node.dtype) and self.traits.computes(dtype)):
            raise BeyondAdapterError
        if prologue:
            source = elementwise.run(self, tuple(prologue), operands, loop.size)
        else:
            source = data[0] if first.is_whole else elementwise.convert(self, operands[0], loop.size, dtype)
        return reduction.run(self, node.with_params(loop.axes), [leaf(source, loop.shape, dtype, self)])

    def synchronize(self) -> None:
        with self.queue:
            self.queue.wait()

    def close(self) -> None:
        """Free the tensors, and release the device with all its memory."""
        self.queue.close()
        for reference in self.tensors.valuerefs() if self.tensors else ():
            if (tensor := reference()) is not None:
                tensor.free()
        for pool in (self.memory.pool, *self._transfers.staging.values()):
            pool.limit = 0
            pool.clear()
        clear_caches()
        self.launcher.compile.cache_clear()
        self.memory.bind_groups.clear()

    def _on_host(self, task: Task, data: Sequence[Any]) -> GpuArray:
        spec = task.result if isinstance(task, Call) else task.writes[0].spec
        self.check_size(spec.shape, spec.dtype)
        specs = [each.spec for each in task.reads]
        copies = [
            each if spec.is_scalar else self.host(given(spec, each)) for spec, each in zip(specs, data, strict=True)
        ]
        result = self.upload(CPU.prepare(task)(*copies))
        counters.host_fallbacks += 1
        return result

    def _flushes_subnormals(self) -> bool:
        probe = leaf(self.empty((1,), float32), (1,), float32, self)
        self.launcher.launch(_SUBNORMAL_PROBE, 1, [probe.data], [1])
        counters.gpu_dispatches -= 1  # It is not the user's work.
        return not self.host(probe).view(np.uint32)[0]
