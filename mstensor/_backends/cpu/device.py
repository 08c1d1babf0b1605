"""The `cpu` device, whose values are contiguous NumPy arrays."""

from mstensor._backends.cpu import choosing, loops
from mstensor._backends.cpu.memory import host_empty
from mstensor._base.copying import copy
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device, Fusing, Held, Place
from mstensor._ir.task import Call, Kernel, Task
from mstensor._ops.convolution import CONVOLVE
from mstensor._ops.matmul import MATMUL
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.putting import PUT, write


class Cpu(Device):
    kind = "cpu"
    fusing = Fusing(
        tensors=64,
        writes=8,
        broadcasts=False,
        longest_row=loops.BLOCK,
        windowed={MATMUL, ASSEMBLE, PUT},
        epilogues={MATMUL, CONVOLVE},
    )

    def __init__(self) -> None:
        self.tensors = None  # Each new tensor looks, and Python finds an instance's attribute sooner than its class's.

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

    def host(self, value: Held) -> Array:
        array: Array = value.data
        return array

    def download(self, value: Held, out: Array) -> None:
        copy(value.data, out)

    def duplicate(self, value: Held) -> Array:
        return self.upload(value.data)

    def put(self, target: Held, place: Place, values: Held, offsets: Held | None = None) -> bool:
        write(place, target.data, values.data, None if offsets is None else offsets.data)
        return True

    def reshape(self, data: Array, shape: Shape) -> Array:
        return data.reshape(shape)

    def prepare(self, task: Task) -> Kernel:
        return choosing.prepare_call(task) if isinstance(task, Call) else choosing.prepare_loop(task)


CPU = Cpu()
