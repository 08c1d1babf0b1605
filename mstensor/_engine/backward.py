"""Reverse-mode differentiation. Gradients are graphs of the same ops, so they fuse and can be differentiated again."""

from collections.abc import Iterable, Sequence

from mstensor._base.dtypes import KINDS
from mstensor._ir.node import Node, in_order, reshape
from mstensor._ir.op import Elementwise, flat
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term


def tangent_zero(node: Node) -> Node:
    """The gradient of a value that the result does not depend on."""
    return filled(0, node.shape, node.dtype, node.device)


def dependents(result: Node, targets: Iterable[Node]) -> dict[Node, None]:
    """`targets`, and then the nodes up to `result` through which a gradient reaches one, inputs first."""
    found = dict.fromkeys(targets)
    for node in in_order([result], found.__contains__):
        is_reached = KINDS[node.dtype] in "fc" and any(each in found for each in node.inputs)
        if is_reached and node.op.gradient is not flat:  # type: ignore[attr-defined]
            found[node] = None
    return found


def backward(result: Node, targets: Sequence[Node]) -> list[Node]:
    """The gradients of a one-element `result` with respect to each of `targets`, not yet evaluated."""
    dependent = dependents(result, targets)
    path = list(dependent)[len(targets) :]
    gradients = {result: filled(1, result.shape, result.dtype, result.device)}
    for node in reversed(path):
        if node not in gradients:
            continue
        for operand, gradient in zip(node.inputs, _pull_back(gradients.pop(node), node), strict=False):
            if gradient is not None and operand in dependent:
                part = _fit(gradient, operand)
                gradients[operand] = (Term(gradients[operand]) + Term(part)).node if operand in gradients else part
    return [gradients.get(target) or tangent_zero(target) for target in targets]


def _pull_back(g: Node, node: Node) -> Sequence[Node | None]:
    if not isinstance(node.op, Elementwise):
        return node.op.gradient(g, node)  # type: ignore[attr-defined, no-any-return]
    return [None if each is None else each.node for each in node.op.gradient(*map(Term, (g, node, *node.inputs)))]


def _fit(gradient: Node, operand: Node) -> Node:
    """Undo broadcasting and promotion, once for all rules."""
    extra = len(gradient.shape) - len(operand.shape)
    padded = (1,) * extra + operand.shape
    axes = [axis for axis, dim in enumerate(padded) if dim != gradient.shape[axis]]
    if axes:
        gradient = reduce(SUM, gradient, axes, keepdims=True)
    return convert(reshape(gradient, operand.shape), operand.dtype)
