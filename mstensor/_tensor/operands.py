"""Turns what users pass to an op into nodes and numbers."""

from typing import Any, TypeAlias

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, float64, from_numpy, real_type
from mstensor._base.errors import InvalidTypeError
from mstensor._base.trees import leaves_of
from mstensor._engine.backward import dependents, open_gradients, refuse_other_threads_gradients
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, leaf
from mstensor._ir.symbol import Symbol, lifted
from mstensor._tensor import codes
from mstensor._tensor.conversion import as_array
from mstensor._tensor.storage import AnyTensor, TensorBase

Operand: TypeAlias = TensorBase | bool | int | float | complex | np.generic | Array

SCALARS = (bool, int, float, complex)


def operand(tensor: object) -> Node:
    """A tensor's node, as an op may use it in the thread's mode."""
    if not isinstance(tensor, TensorBase):
        raise InvalidTypeError(f"expected a Tensor, got {type(tensor).__name__}")
    node = tensor._kept() if mode.retains else tensor._value()
    if open_gradients:
        refuse_other_threads_gradients([node])
    return node


def real_tensor(tensor: AnyTensor) -> AnyTensor:
    """`tensor`, for an op that has no meaning on the codes of a quantised one."""
    if not isinstance(tensor, TensorBase):
        raise InvalidTypeError(f"expected a Tensor, got {type(tensor).__name__}")
    if tensor._quantization is not None:
        raise codes.refusal("a quantised tensor")
    return tensor


def real_operand(tensor: Any) -> Node:
    """The `operand` of a `real_tensor`."""
    return operand(real_tensor(tensor))


def array_operand(data: object, like: Node) -> Node:
    """A tensor's node, or host data brought to the device of `like`."""
    if isinstance(data, TensorBase):
        if data._quantization is not None:
            codes.refuse_floats([like])
        return operand(data)
    refuse_lost_gradient(data)
    # Python's floats have no width of their own, and float32 would cost a float64 tensor its digits.
    array = as_array(data, python_floats=float64 if real_type(like.dtype) is float64 else float32)
    return leaf(like.device.upload(array), array.shape, from_numpy(array.dtype), like.device)


def refuse_lost_gradient(data: object, reader: str = "a list that holds it", remedy: str = "stack") -> None:
    """Raise if `data`, which is about to be read as plain numbers, holds a tensor that is being differentiated."""
    if mode.recording and any(is_differentiated(each) for each in leaves_of(data) if isinstance(each, TensorBase)):
        raise InvalidTypeError(
            f"expected mstensor's ops on a tensor that is being differentiated, got {reader}, which would lose "
            f"its gradient: use {remedy}, or take stop_gradient(x) or x.item() for a constant"
        )


def is_differentiated(tensor: TensorBase) -> bool:
    """Whether an open gradient of this thread flows through a tensor."""
    if not mode.recording:
        return False
    node = tensor._root_value()
    return node in dependents(node, mode.targets)


def array_operands(first: object, second: object) -> tuple[Node, Node]:
    """The nodes of two operands that stand for real values. At least one is a tensor."""
    if not isinstance(first, TensorBase):
        return array_operand(first, like := real_operand(second)), like
    like = real_operand(first)
    return like, real_operand(second) if isinstance(second, TensorBase) else array_operand(second, like)


def any_operand(value: object, like: Node) -> Node | complex:
    """The node of a tensor or an array, or a number as one of Python's own."""
    if type(value) is Symbol:
        return lifted(number_class(value.value) or float, value) if isinstance(value, np.generic) else value  # type: ignore[return-value]
    if isinstance(value, TensorBase | np.ndarray | list | tuple):
        return array_operand(value, like)
    if (scalar := number_class(int(value) if isinstance(value, DataType) else value)) is None:
        raise InvalidTypeError(f"expected a Tensor, a number or a NumPy array, got {type(value).__name__}")
    return scalar(value)  # type: ignore[no-any-return]


def number_class(value: object) -> type | None:
    """Python's class for a number, be it Python's or NumPy's."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        value = value.item()
    return None if isinstance(value, DataType) else next((each for each in SCALARS if isinstance(value, each)), None)
