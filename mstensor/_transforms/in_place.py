"""Gradients with respect to tensors that a function reaches by itself, as a model does its weights."""

from collections.abc import Callable, Sequence

from mstensor._engine.backward import dependents
from mstensor._ir.node import Node
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.gradients import value_and_grad


def value_and_grad_in_place(f: Callable[[], Tensor], tensors: Sequence[Tensor]) -> tuple[Tensor, list[Tensor | None]]:
    """`f`'s result, and each tensor's gradient, which is None if the result does not depend on that tensor."""
    is_used: list[bool] = []

    def through(stand_ins: Sequence[Tensor]) -> Tensor:
        for tensor, stand_in in zip(tensors, stand_ins, strict=True):
            tensor[...] = stand_in  # The same value, as a point that the gradient reaches.
        if isinstance(result := f(), Tensor):
            is_used.extend(_reached(result._kept(), [each._kept() for each in stand_ins]))
        return result

    value, gradients = value_and_grad(through)(tensors)
    return value, [gradient if used else None for gradient, used in zip(gradients, is_used, strict=True)]


def _reached(result: Node, targets: Sequence[Node]) -> list[bool]:
    needed = {result}
    for node in reversed(list(dependents(result, targets))[len(targets) :]):
        if node in needed:
            needed.update(node.inputs)
    return [each in needed for each in targets]
