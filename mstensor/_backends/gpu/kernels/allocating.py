"""Makes a kernel of a launch that has one output."""

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.launch import Launch
from mstensor._backends.gpu.memory import GpuArray
from mstensor._base.data_type import DataType
from mstensor._ir.task import Kernel


def allocating(context: Context, launch: Launch, count: int, dtype: DataType) -> Kernel:
    """A kernel that takes the launch's inputs, and gives a fresh output of `count` elements."""
    allocate = context.memory.allocator(count, dtype)

    def run(*data: GpuArray) -> GpuArray:
        launch(*data, out := allocate())
        return out

    return run
