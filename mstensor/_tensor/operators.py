"""Python's operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from mstensor._base.dtypes import Array, float32, float64, from_numpy
from mstensor._base.errors import InvalidTypeError
from mstensor._engine.eager import apply, ready_ops
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, leaf
from mstensor._ir.op import Elementwise
from mstensor._ops.elementwise import elementwise, with_scalar_nodes
from mstensor._ops.indexing import Index, index
from mstensor._ops.matmul import matmul
from mstensor._ops.table import ELEMENTWISE
from mstensor._tensor.conversion import as_array
from mstensor._tensor.labels import Labels
from mstensor._tensor.storage import result_tensor

Operand: TypeAlias = Labels | bool | int | float | np.generic | Array
AnyTensor = TypeVar("AnyTensor", bound=Labels)

_SCALARS = (bool, int, float)
_READY = frozenset({Node, *_SCALARS})
_ARRAYS = (Labels, np.ndarray, list, tuple)
_OPERANDS = (*_ARRAYS, int, float, np.generic)


def operand(tensor: object) -> Node:
    """A tensor's node, as an op may use it in the thread's mode."""
    if not isinstance(tensor, Labels):
        raise InvalidTypeError(f"expected a Tensor, got {type(tensor).__name__}")
    return tensor._kept() if mode.retains else tensor._value()


def array_operand(data: object, like: Node) -> Node:
    """A tensor's node, or host data brought to the device of `like`."""
    if isinstance(data, Labels):
        return operand(data)
    # Python's floats have no width of their own, and float32 would cost a float64 tensor its digits.
    array = as_array(data, python_floats=float64 if like.dtype is float64 else float32)
    return leaf(like.device.upload(array), array.shape, from_numpy(array.dtype), like.device)


def any_operand(value: object, like: Node) -> Node | bool | int | float:
    """The node of a tensor or an array, or a number as one of Python's own."""
    if isinstance(value, Labels | np.ndarray | list | tuple):
        return array_operand(value, like)
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        value = value.item()
    for scalar in _SCALARS:
        if isinstance(value, scalar):
            return scalar(value)
    raise InvalidTypeError(f"expected a Tensor, a number or a NumPy array, got {type(value).__name__}")


def _unary(name: str) -> Callable[[AnyTensor], AnyTensor]:
    op = ELEMENTWISE[name]

    def method(self: Any) -> Any:
        return self._apply(op, self)

    return method


def _binary(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
    op, find = ELEMENTWISE[name], ready_ops.get

    def method(self: Any, other: Any) -> Any:
        cls = type(self)
        # The commonest call goes straight to its plan, as sorting out its operands would cost more than the op.
        if type(other) is cls and self._layout is other._layout is None and not mode.retains:
            a, b = self._node, other._node
            if a is not None and b is not None and a.data is not None and b.data is not None:
                ready = find((elementwise, op, a.spec, b.spec))
                if ready is not None and ready[0] is not None:
                    return result_tensor(cls, ready[1], ready[0](a.data, b.data))
        return self._apply(op, self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(name: str) -> Callable[[AnyTensor, Operand], AnyTensor]:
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
        inputs: Any = []
        layout, like, has_others = None, None, False
        retains = mode.retains
        for each in operands:
            if isinstance(each, Labels):
                like = each._kept() if retains else each._node or each._value()
                inputs.append(like)
                if each._layout is not None:
                    layout = each._layout
            else:
                inputs.append(each)
                has_others = True
        if like is None:
            kinds = " and ".join(type(each).__name__ for each in operands)
            raise InvalidTypeError(f"{op.name} expected a Tensor among its operands, got {kinds}")
        if has_others:
            inputs = [each if type(each) in _READY else any_operand(each, like) for each in inputs]
            inputs = with_scalar_nodes(op, inputs, like.spec.device)
        result = cls(apply(elementwise, op, *inputs))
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
    __lshift__, __rlshift__ = _binary("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _binary("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__ = _binary("equal")  # type: ignore[assignment]
    __ne__ = _binary("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self, other: Operand) -> Self:
        if not isinstance(other, _ARRAYS):
            return NotImplemented
        node = operand(self)
        return type(self)(apply(matmul, node, array_operand(other, node)))

    def __rmatmul__(self, other: Operand) -> Self:
        if not isinstance(other, _ARRAYS):
            return NotImplemented
        node = operand(self)
        return type(self)(apply(matmul, array_operand(other, node), node))

    def __getitem__(self, key: Index) -> Self:
        return self._result(index, key)

    def __pos__(self) -> Self:
        return self._result(index, ...)

    def _result(self, build: Callable[..., Node], *others: object) -> Self:
        """`build(node, *others)` for an op that leaves this tensor's axes in their order, and so keeps its layout."""
        result = type(self)(apply(build, self._kept() if mode.retains else self._node or self._value(), *others))
        if self._layout is not None and result.ndim == 4:
            result._layout = self._layout
        return result
