"""What a kernel may use of its device: memory, transfers and launches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._backends.gpu import adapters
from mstensor._backends.gpu.deferred import Deferred
from mstensor._backends.gpu.fault_checks import FaultChecks
from mstensor._backends.gpu.launch import Launch, Reach
from mstensor._backends.gpu.memory import GpuArray, Memory
from mstensor._backends.gpu.pipelines import Pipelines
from mstensor._backends.gpu.queue import Queue
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader, ShaderSource
from mstensor._backends.gpu.transfers import Transfers
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, from_numpy
from mstensor._base.errors import DeviceError
from mstensor._base.limits import on_gpu
from mstensor._base.shapes import Shape
from mstensor._base.sizes import sizes_vary
from mstensor._base.stats import counters
from mstensor._ir.device import Device, DeviceValue
from mstensor._ir.node import leaf

_SUBNORMAL_PROBE = Shader([], [Binding("out", float32)], 1, "out(0u, bitcast<f32>(params.bits) * 3.0);")
# From this many operations, `compile` gives a launch a shader of its own, which knows its sizes.
_WORTH_A_SHADER = 1 << 18


class Context(Device):
    """A wgpu device on one adapter. `overrides` replace its traits, so that any adapter can run every form."""

    kind = "gpu"
    tally = on_gpu

    def __init__(self, wanted: int | str | None = None, **overrides: Any) -> None:
        adapter = adapters.best(wanted)
        self.name: str = adapter.info["device"]
        self.traits = replace(adapters.traits_of(adapter), **overrides)
        try:
            self.queue = Queue(adapter.request_device_sync(required_features=self.traits.features), self.traits)
        except RuntimeError as error:
            raise DeviceError(f"expected a device from {adapters.summary(adapter)}, got: {error}") from error
        self.memory = Memory(self.queue, self.traits)
        self.pipelines = Pipelines(self.memory)
        self.transfers = Transfers(self.memory)
        self.checks = FaultChecks(self.memory, self.transfers)
        self.flushes = True
        self.flushes = self._flushes_subnormals()

    def launch(
        self,
        shader: Shader,
        groups: int,
        params: Mapping[str, int],
        reach: Reach | None = None,
        *,
        late: Sequence[str] = (),
        exact: bool = True,
        work: int = 0,
    ) -> Launch:
        """A function that runs `groups` workgroups on the shader's inputs and then its outputs.

        `late` names parameters whose values come with each call. `exact` is the task's. `work` is roughly how many
        operations all the threads do, where they have long loops.
        """
        if not all(self.traits.computes(each.dtype) for each in (*shader.inputs, *shader.outputs)):
            raise BeyondAdapterError
        work = work or groups * shader.threads
        known = tuple(each & 0xFFFFFFFF for each in params.values())  # What is negative wraps, as a shader's sums do.
        source = ShaderSource(
            shader._replace(inputs=tuple(shader.inputs), outputs=tuple(shader.outputs)),
            (*params, *late),
            known if not exact and work >= _WORTH_A_SHADER and not sizes_vary.get() else (),
            mends_subnormals=exact and self.flushes,
        )
        return Launch(self.pipelines, source, groups, known, reach, work)

    def empty(self, shape: Shape, dtype: DataType) -> GpuArray:
        return self.memory.allocator(prod(shape), dtype)()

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
            self.transfers.upload(array if array.flags.c_contiguous else CPU.upload(array), data)
        return data

    def host(self, value: DeviceValue) -> Array:
        out = CPU.empty(value.spec.shape, value.spec.dtype)
        self.download(value, out)
        return out

    def download(self, value: DeviceValue, out: Array) -> None:
        if type(value.data) is Deferred and (waiting := value.data.waiting) is not None:
            np.copyto(out, waiting.reshape(out.shape))
        elif not out.flags.c_contiguous:
            np.copyto(out, self.host(value))
        elif out.size:
            value.data.raise_faults()
            self.transfers.download(value.data, out)

    def synchronize(self) -> None:
        with self.queue:
            self.queue.wait()

    def _flushes_subnormals(self) -> bool:
        probe = leaf(self.empty((1,), float32), (1,), float32, self)
        self.launch(_SUBNORMAL_PROBE, 1, {"bits": 1})(probe.data)
        counters.gpu_dispatches -= 1  # It is not the user's work.
        return not self.host(probe).view(np.uint32)[0]
