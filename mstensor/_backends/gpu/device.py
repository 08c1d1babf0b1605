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
from mstensor._backends.gpu.kernels.elementwise import Input, broadcast_window
from mstensor._backends.gpu.launcher import BeyondAdapterError, Launcher
from mstensor._backends.gpu.memory import GpuArray, Memory
from mstensor._backends.gpu.queue import Queue
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._backends.gpu.transfers import Transfers
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, from_numpy
from mstensor._base.errors import DeviceError
from mstensor._base.shapes import Shape
from mstensor._base.stats import counters
from mstensor._ir.device import Device, Program
from mstensor._ir.node import SCALAR, Node, Op, leaf
from mstensor._ops import structure
from mstensor._ops.table import Reduction

_MOVEMENTS: dict[Op, Callable[["Gpu", Node, Sequence[Node]], GpuArray]] = {
    structure.GATHER: movement.gather,
    structure.ASSEMBLE: movement.assemble,
    structure.TAKE: movement.take,
}
_ARITHMETIC = {structure.UNTAKE: movement.untake, structure.MATMUL: matmul.run}
_SUBNORMAL_PROBE = Kernel([], Binding("out", float32), ["bits"], 1, "out(0u, bitcast<f32>(params.bits) * 3.0);")


class Gpu(Device):
    """A wgpu device on the best adapter. `overrides` replace its traits, so that any adapter can run every form."""

    kind = "gpu"
    fuses_broadcasts = True

    def __init__(self, role: str = "", **overrides: Any) -> None:
        adapter = adapters.best()
        self.traits = replace(adapters.traits_of(adapter), **overrides)
        # Metal has 31 slots for all of a kernel's buffers.
        self.max_inputs = min(self.traits.max_bindings - 1, 28)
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

    def host(self, node: Node) -> Array:
        out = CPU.empty(node.shape, node.dtype)
        self.download(node, out)
        return out

    def download(self, node: Node, out: Array) -> None:
        if type(node.data) is Deferred and (waiting := node.data.waiting) is not None:
            np.copyto(out, waiting.reshape(out.shape))
        elif not out.flags.c_contiguous:
            np.copyto(out, self.host(node))
        elif out.size:
            self._transfers.download(node.data, out)

    def duplicate(self, node: Node) -> GpuArray:
        return movement.duplicate(self, node) if node.size else self.empty(node.shape, node.dtype)

    def elementwise(self, program: Program, node: Node, inputs: Sequence[Node]) -> GpuArray:
        size = node.size
        operands = [
            Input(each.data, each.dtype)
            if each.size == size or each.op is SCALAR
            else Input(each.data, each.dtype, broadcast_window(each.shape, node.shape))
            for each in inputs
        ]
        try:
            return elementwise.run(self, program, operands, size)
        except BeyondAdapterError:
            return self._on_host(node, inputs, lambda copies: CPU.elementwise(program, node, copies))

    def run(self, node: Node, inputs: Sequence[Node]) -> GpuArray:
        try:
            if node.op in _MOVEMENTS:
                return _MOVEMENTS[node.op](self, node, inputs)
            if not (self.traits.computes(node.dtype) and self.traits.computes(inputs[0].dtype)):
                raise BeyondAdapterError
            return (reduction.run if isinstance(node.op, Reduction) else _ARITHMETIC[node.op])(self, node, inputs)
        except BeyondAdapterError:
            return self._on_host(node, inputs, lambda copies: CPU.run(node, copies))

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
        self.launcher.compile.cache_clear()
        self.memory.bind_groups.clear()

    def _on_host(self, node: Node, inputs: Sequence[Node], compute: Callable[[Sequence[Node]], Array]) -> GpuArray:
        self.check_size(node.shape, node.dtype)
        copies = [each if each.op is SCALAR else leaf(self.host(each), each.shape, each.dtype, CPU) for each in inputs]
        result = self.upload(compute(copies))
        counters.host_fallbacks += 1
        return result

    def _flushes_subnormals(self) -> bool:
        probe = leaf(self.empty((1,), float32), (1,), float32, self)
        self.launcher.launch(_SUBNORMAL_PROBE, 1, [probe.data], [1])
        counters.gpu_dispatches -= 1  # It is not the user's work.
        return not self.host(probe).view(np.uint32)[0]
