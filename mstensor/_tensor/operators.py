"""Python's operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.errors import InvalidTypeError
from mstensor._engine.evaluation import finish, finish_elementwise
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, leaf
from mstensor._ops import structure
from mstensor._ops.elementwise import elementwise
from mstensor._ops.indexing import Index, index
from mstensor._ops.table import ELEMENTWISE, Elementwise
from mstensor._tensor.conversion import as_array
from mstensor._tensor.labels import Labels

if TYPE_CHECKING:
    from mstensor._tensor.tensor import Tensor

Operand: TypeAlias = "Tensor | bool | int | float | np.generic | Array"

_SCALARS = (bool, int, float)
_OPERANDS = (Labels, int, float, np.ndarray, np.generic, list, tuple)


def operand(tensor: object) -> Node:
    """A tensor's node, as an op may use it in the thread's mode."""
    if not isinstance(tensor, Labels):
        raise InvalidTypeError(f"expected a Tensor, got {type(tensor).__name__}")
    return tensor._kept() if mode.retains else tensor._value()


def array_operand(data: object, device: Device) -> Node:
    """A tensor's node, or host data brought to `device`."""
    if isinstance(data, Labels):
        return operand(data)
    array = as_array(data)
    return leaf(device.upload(array), array.shape, from_numpy(array.dtype), device)


def any_operand(value: object, device: Device) -> Node | bool | int | float:
    """The node of a tensor or an array, or a number as one of Python's own."""
    if isinstance(value, Labels | np.ndarray | list | tuple):
        return array_operand(value, device)
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    for scalar in _SCALARS:
        if isinstance(value, scalar):
            return scalar(value)
    raise InvalidTypeError(f"expected a Tensor, a number or a NumPy array, got {type(value).__name__}")


def _unary(name: str) -> Callable[[Operators], Tensor]:
    op = ELEMENTWISE[name]
    return lambda self: self._apply(op, self)  # type: ignore[return-value]


def _binary(name: str) -> Callable[[Operators, Operand], Tensor]:
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        cls = type(self)
        # Two eager tensors with no layout to pass on need none of `_apply`'s sorting out.
        if type(other) is cls and self._layout is other._layout is None and not mode.retains:
            return cls(finish_elementwise(elementwise(op, self._node or self._value(), other._node or other._value())))
        return self._apply(op, self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(name: str) -> Callable[[Operators, Operand], Tensor]:
    op = ELEMENTWISE[name]

    def method(self: Any, other: Any) -> Any:
        return self._apply(op, other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return method


class Operators(Labels):
    """A tensor's operators. There are no in-place ones: `x += 1` binds `x` to a new tensor."""

    # Makes `array + tensor` a tensor.
    __array_priority__ = 100

    @classmethod
    def _apply(cls, op: Elementwise, *operands: Any) -> Self:
        """An elementwise op's result, which has the layout of its operands."""
        inputs, layout, device, others = [], None, None, False
        retains = mode.retains
        for each in operands:
            if isinstance(each, Labels):
                node = each._kept() if retains else each._node or each._value()
                inputs.append(node)
                device = node.device
                if each._layout is not None:
                    layout = each._layout
            else:
                inputs.append(each)
                others = others or type(each) not in _SCALARS
        if device is None:
            kinds = " and ".join(type(each).__name__ for each in operands)
            raise InvalidTypeError(f"{op.name} expected a Tensor among its operands, got {kinds}")
        if others:
            inputs = [each if isinstance(each, Node) else any_operand(each, device) for each in inputs]
        result = cls(finish_elementwise(elementwise(op, *inputs)))
        if layout is not None:
            result._layout = layout
        return result

    __neg__, __abs__, __invert__ = _unary("negative"), _unary("abs"), _unary("bitwise_invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self, other: Tensor | Array) -> Self:
        if not isinstance(other, Labels | np.ndarray):
            return NotImplemented
        return type(self)(finish(structure.matmul(operand(self), array_operand(other, self.device))))

    def __rmatmul__(self, other: Array) -> Self:
        if not isinstance(other, np.ndarray):
            return NotImplemented
        return type(self)(finish(structure.matmul(array_operand(other, self.device), operand(self))))

    def __getitem__(self, key: Index) -> Self:
        return self._result(index(operand(self), key))

    def __pos__(self) -> Self:
        return self._result(operand(self))

    def _result(self, node: Node) -> Self:
        """The result of an op that leaves this tensor's axes in their order, and so keeps its layout."""
        result = type(self)(finish(node))
        if len(node.shape) == 4:
            result._layout = self._layout
        return result
