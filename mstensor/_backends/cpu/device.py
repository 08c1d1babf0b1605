"""The `cpu` device, whose values are contiguous NumPy arrays."""

from mstensor._backends.cpu import choosing
from mstensor._backends.cpu.memory import host_empty
from mstensor._base.copying import copy
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.limits import on_cpu
from mstensor._base.shapes import Shape
from mstensor._ir.batch import Batch, Share
from mstensor._ir.device import Device, DeviceValue
from mstensor._ir.spec import Spec
from mstensor._ir.task import Call, Kernel, Task


class Cpu(Device):
    kind = "cpu"
    fusing = choosing.FUSING
    loops_in_place = True

    def __init__(self) -> None:
        self.tensors = None  # Each new tensor looks, and Python finds an instance's attribute sooner than its class's.
        self.tally = on_cpu

    def __reduce__(self) -> str:
        return "CPU"

    def empty(self, shape: Shape, dtype: DataType) -> Array:
        return host_empty(shape, NUMPY_TYPES[dtype])

    def adopt(self, array: Array) -> Array:
        return array

    def upload(self, array: Array) -> Array:
        out = host_empty(array.shape, array.dtype)
        copy(array, out)
        return out

    def host(self, value: DeviceValue) -> Array:
        array: Array = value.data
        return array

    def download(self, value: DeviceValue, out: Array) -> None:
        copy(value.data, out)

    def duplicate(self, value: DeviceValue) -> Array:
        return self.upload(value.data)

    def stretch(self, data: Array, start: int, spec: Spec) -> Array:
        return data.reshape(-1)[start : start + spec.size].reshape(spec.shape)

    def reshape(self, data: Array, shape: Shape) -> Array:
        return data.reshape(shape)

    def prepare(self, task: Task) -> Kernel:
        return choosing.prepare_call(task) if isinstance(task, Call) else choosing.prepare_loop(task)

    def share_of_batch(self, kernel: Kernel) -> Share | None:
        if not hasattr(kernel, "native"):
            return None
        from mstensor._backends.cpu.native import batches

        return batches.share_of(kernel.native)

    def batched(self, batch: Batch) -> Kernel:
        from mstensor._backends.cpu.native import batches

        return batches.prepare(batch)


CPU = Cpu()
