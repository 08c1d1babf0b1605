"""The `cpu` device, whose values are contiguous NumPy arrays."""

from collections.abc import Sequence

import numpy as np

from mstensor._backends.cpu import kernels
from mstensor._backends.cpu.blocks import BLOCK, run_blocks
from mstensor._backends.cpu.memory import host_empty
from mstensor._backends.cpu.threads import quiet
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import OutOfMemoryError
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device, Program
from mstensor._ir.node import Node


class Cpu(Device):
    kind = "cpu"
    max_inputs = 64
    fuses_broadcasts = False

    def __reduce__(self) -> str:
        return "CPU"

    def empty(self, shape: Shape, dtype: DataType) -> Array:
        return host_empty(shape, NUMPY_TYPES[dtype])

    def adopt(self, array: Array) -> Array:
        return array

    def upload(self, array: Array) -> Array:
        out = host_empty(array.shape, array.dtype)
        kernels.copy(array, out)
        return out

    def host(self, node: Node) -> Array:
        array: Array = node.data
        return array

    def download(self, node: Node, out: Array) -> None:
        kernels.copy(node.data, out)

    def duplicate(self, node: Node) -> Array:
        return self.upload(node.data)

    def reshape(self, data: Array, shape: Shape) -> Array:
        return data.reshape(shape)

    def elementwise(self, program: Program, node: Node, inputs: Sequence[Node]) -> Array:
        try:
            if node.size < BLOCK and len(program) == 1:
                op, dtype, args = program[0]
                # The commonest call, spelt out: unpacking and `out` each cost as much as a small add.
                if len(args) == 2 and node.shape and type(op.numpy) is np.ufunc:
                    out: Array = quiet.run(op.numpy, inputs[args[0]].data, inputs[args[1]].data)
                else:
                    out = np.empty(node.shape, NUMPY_TYPES[dtype])
                    quiet.run(op.numpy, *[inputs[arg].data for arg in args], out=out)
            else:
                out = self.empty(node.shape, node.dtype)
                run_blocks(program, [each.data for each in inputs], out)
        except MemoryError as error:
            raise _no_room(node) from error
        return out

    def run(self, node: Node, inputs: Sequence[Node]) -> Array:
        out = self.empty(node.shape, node.dtype)
        try:
            quiet.run(kernels.run, node, [each.data for each in inputs], out)
        except MemoryError as error:
            raise _no_room(node) from error
        return out


def _no_room(node: Node) -> OutOfMemoryError:
    return OutOfMemoryError(f"the host has no room for {node.op} to give {node.nbytes} bytes")


CPU = Cpu()
