"""What the ops of networks take as operands."""

from collections.abc import Sequence
from typing import TypeAlias

from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format
from mstensor._functions.quantization import dequantize
from mstensor._ir.node import Node
from mstensor._tensor.operands import array_operand, operand
from mstensor._tensor.tensor import Tensor, checked_tensor

Size: TypeAlias = int | Sequence[int]


def real(tensor: Tensor) -> Tensor:
    """The values that a tensor stands for, which for a quantised one are not its codes."""
    return tensor if checked_tensor(tensor)._quantization is None else dequantize(tensor)


def required(tensor: Tensor, like: Tensor) -> Node:
    """The node of a tensor's real values, or of host data on the device of `like`."""
    if tensor is None or isinstance(tensor, Tensor):
        return operand(real(tensor))
    return array_operand(tensor, operand(like))


def optional(tensor: Tensor | None, like: Tensor) -> Node | None:
    """As `required`, for an operand that may be left out."""
    return None if tensor is None else required(tensor, like)


def channels_first(name: str, x: Tensor) -> Tensor:
    """The real values of pictures that are not labelled as channels-last."""
    if checked_tensor(x)._layout is Format.NHWC:
        raise InvalidValueError(
            f"{name} expected the layout NCHW, got NHWC: use convert_layout('NCHW'), or if {x.shape} has its channels "
            "second already, drop the label with x.flatten().reshape(x.shape)"
        )
    return real(x)
