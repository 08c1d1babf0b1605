"""The operands of a matrix product. Each has a side (the rows of `a`, the columns of `b`) and a depth."""

from typing import Protocol

from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels.strides import along, span
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding
from mstensor._base.data_type import DataType
from mstensor._ir.task import Read
from mstensor._ir.window import Window

Range = tuple[int, int]


class Operand(Protocol):
    """A stack of matrices. A shader finds the one that it multiplies from the variable `{name}_start`."""

    name: str
    binding: Binding
    declarations: str
    params: dict[str, int]
    stack: Window
    by_side: bool  # Whether its quads lie along the side, and not along the depth.

    def quad(self, side: str, depth: str) -> str:
        """The expression for four elements in the product's type. Those past the matrix may be anything."""

    def span(self, layers: Range, sides: Range, depths: Range) -> Span:
        """What some of its matrices, sides and depths reach of its array."""


class Matrices:
    """An operand that a window shows. Its elements may be of a narrower type than `dtype`."""

    declarations = ""

    def __init__(self, name: str, read: Read, dtype: DataType, side_axis: int) -> None:
        shape, strides, self._offset = read.window
        self.name, self._type = name, wgsl_type(dtype)
        self.stack = along(read.window, range(len(shape) - 2))
        self._matrix = along(read.window, (side_axis, -3 - side_axis))
        side, depth = self._matrix.strides

        def is_aligned(other: int) -> bool:
            return not any(step % 4 for step in (self._offset, other, *strides[:-2]))

        in_depth_quads = depth == 1 and is_aligned(side)
        self.by_side = side == 1 and depth != 1
        self.binding = Binding(name, read.spec.dtype, is_aligned(depth) if self.by_side else in_depth_quads)
        self.params = {f"{name}_offset": self._offset, f"{name}_side": side, f"{name}_depth": depth}

    def quad(self, side: str, depth: str) -> str:
        name = self.name
        first = f"{name}_start + ({side}) * params.{name}_side + ({depth}) * params.{name}_depth"
        if self.binding.quads:
            return f"vec4<{self._type}>({name}(({first}) / 4u))"
        step = f"params.{name}_{'side' if self.by_side else 'depth'}"
        return f"vec4<{self._type}>(vec4({', '.join(f'{name}({first} + {at}u * {step})' for at in range(4))}))"

    def span(self, layers: Range, sides: Range, depths: Range) -> Span:
        low, high = span(self.stack, *layers)
        for ends, dim, stride in zip((sides, depths), *self._matrix[:2], strict=True):
            reached = ends[0] * stride, (min(ends[1], dim) - 1) * stride
            low, high = low + min(reached), high + max(reached)
        return self._offset + low, self._offset + high
