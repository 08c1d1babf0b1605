"""What the ops of networks take as operands."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from mstensor._base.errors import InvalidIndexError, InvalidValueError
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


@contextmanager
def naming_bad_label(name: str, labels: Node, classes: Sequence[int], ignored: int | None = None) -> Iterator[None]:
    """Turns an error about indices into one about labels."""
    try:
        yield
    except InvalidIndexError:
        found = Tensor(labels).evaluate().numpy()
        bad = found[((found < 0) | (found >= classes[0])) & (found != ignored)]
        if not bad.size:
            raise
        raise InvalidIndexError(f"{name} expected labels from 0 to {classes[0] - 1}, got {bad[0]}") from None
