"""Losses, and labels as vectors."""

from typing import Literal

from mstensor._base.errors import InvalidValueError
from mstensor._engine.eager import apply
from mstensor._ir.mode import refuse_in_trace
from mstensor._ops import labels, losses
from mstensor._tensor.operands import operand
from mstensor._tensor.tensor import Tensor
from mstensor.nn._operands import optional, real, required


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: Literal["mean", "sum", "none"] = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Take the loss of logits, with the classes on axis 1, against integer labels or against probabilities."""
    x = real(input)
    settings = optional(weight, x), ignore_index, reduction, label_smoothing
    return Tensor(apply(losses.cross_entropy, operand(x), required(target, x), *settings))


def mse_loss(
    input: Tensor, target: Tensor, *, reduction: Literal["mean", "sum", "none"] = "mean", weight: Tensor | None = None
) -> Tensor:
    """Take the squared differences from a target of the same shape."""
    x = real(input)
    return x._result(losses.mse_loss, required(target, x), optional(weight, x), reduction)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: Literal["mean", "sum", "none"] = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Take the loss of each logit against the probability that it is true, in a target of the same shape."""
    x = real(input)
    settings = optional(weight, x), reduction, optional(pos_weight, x)
    return x._result(losses.binary_cross_entropy_with_logits, required(target, x), *settings)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last axis with an int64 1 at each label and 0 elsewhere. With -1 classes, the largest label is the last."""
    node = operand(tensor)
    if num_classes == -1:
        refuse_in_trace("one_hot without num_classes", "give num_classes")
        if not node.size:
            raise InvalidValueError("one_hot expected num_classes for a tensor without elements, got -1")
        num_classes = max(int(tensor.max().evaluate()), 0) + 1
    return Tensor(apply(labels.one_hot, node, num_classes))
