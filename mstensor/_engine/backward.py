"""Reverse-mode differentiation. Gradients are graphs of the same ops, so they fuse and can be differentiated again."""

from collections.abc import Iterable, Sequence
from threading import get_ident

from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node, in_order, reshape
from mstensor._ir.op import Elementwise, flat
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.movement import GATHER
from mstensor._ops.putting import GET, Place, get_at, put_at, unplaced
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term

_SMALL_PART = 8

open_gradients: dict[int, list[Node]] = {}  # Each recording thread's `mode.targets`.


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


def refuse_other_threads_gradients(operands: Iterable[object]) -> None:
    """Only the thread that takes a gradient records ops, so another's op would silently be a constant."""
    own = get_ident()
    targets = [node for thread, nodes in open_gradients.copy().items() if thread != own for node in nodes]
    if targets and any(type(each) is Node and each.inputs and each in dependents(each, targets) for each in operands):
        raise InvalidValueError(
            "expected ops on a tensor that is being differentiated in the thread that called grad, got one in another "
            "thread, which would lose its gradient: do it there, or pass stop_gradient(x)"
        )


def backward(result: Node, targets: Sequence[Node]) -> list[Node]:
    """The gradients of a one-element `result` with respect to each of `targets`, not yet evaluated."""
    dependent = dependents(result, targets)
    path = list(dependent)[len(targets) :]
    gradients = {result: filled(1, result.shape, result.dtype, result.device)}
    for node in reversed(path):
        if node not in gradients:
            continue
        g = gradients.pop(node)
        if node.op in (GATHER, GET) and (whole := node.inputs[0]) in gradients and _SMALL_PART * g.size <= whole.size:
            gradients[whole] = _added_in_place(gradients[whole], g, node)
            continue
        for operand, gradient in zip(node.inputs, _pull_back(g, node), strict=False):
            if gradient is not None and operand in dependent:
                part = _fit(gradient, operand)
                gradients[operand] = (Term(gradients[operand]) + Term(part)).node if operand in gradients else part
    return [gradients.get(target) or tangent_zero(target) for target in targets]


def _added_in_place(total: Node, g: Node, part: Node) -> Node:
    """Costs as much as the part, so that the gradient of a loop over rows takes linear time."""
    window, start = unplaced(part.params, g.device) if part.op is GATHER else (part.params.window, part.inputs[1])
    return put_at(total, Place(window), (Term(get_at(total, window, start)) + Term(g)).node, start)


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
