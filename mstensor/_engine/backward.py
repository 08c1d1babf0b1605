"""Reverse-mode differentiation. Gradients are graphs of the same ops, so they fuse and can be differentiated again."""

from collections.abc import Iterable, Sequence
from threading import get_ident
from typing import NamedTuple

from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node, in_order, reshape
from mstensor._ir.op import Elementwise, zero_gradient
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.movement import GATHER
from mstensor._ops.putting import GET, Place, get_at, put_at, unplaced
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term

_SMALL_PART = 8
_WHERE = ELEMENTWISE["where"]
_SELECTIONS = _WHERE, ELEMENTWISE["maximum"], ELEMENTWISE["minimum"]
_MOST_MASKS = 4

open_gradients: dict[int, list[Node]] = {}  # Each recording thread's `mode.targets`.


class _Masked(NamedTuple):
    """A gradient that is `inner` where each condition has its value, and 0 elsewhere.

    The masks wait until the elementwise ops before a selection have been passed, since a 0 that went through them
    would be multiplied by the NaN or the infinity of a branch that was not taken.
    """

    inner: Node
    masks: tuple[tuple[Node, bool], ...] = ()

    @property
    def node(self) -> Node:
        term = Term(self.inner)
        for condition, value in reversed(self.masks):
            term = Term(condition).where(*((term, 0) if value else (0, term)))
        return term.node

    def plus(self, other: "_Masked") -> "_Masked":
        shared = tuple(each for each in self.masks if each in other.masks)
        a, b = (_Masked(inner, tuple(each for each in masks if each not in shared)) for inner, masks in (self, other))
        return _Masked((Term(a.node) + Term(b.node)).node, shared)


def tangent_zero(node: Node) -> Node:
    """The gradient of a value that the result does not depend on."""
    return filled(0, node.shape, node.dtype, node.device)


def dependents(result: Node, targets: Iterable[Node]) -> dict[Node, None]:
    """`targets`, and then the nodes up to `result` through which a gradient reaches one, inputs first."""
    found = dict.fromkeys(targets)
    for node in in_order([result], found.__contains__):
        is_reached = KINDS[node.dtype] in "fc" and any(each in found for each in node.inputs)
        if is_reached and node.op.gradient is not zero_gradient:  # type: ignore[attr-defined]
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
    gradients = {result: _Masked(filled(1, result.shape, result.dtype, result.device))}
    for node in reversed(path):
        if node not in gradients:
            continue
        g = gradients.pop(node)
        if (
            node.op in (GATHER, GET)
            and (whole := node.inputs[0]) in gradients
            and _SMALL_PART * node.size <= whole.size
        ):
            gradients[whole] = _Masked(_added_in_place(gradients[whole].node, g.node, node))
            continue
        for operand, gradient in zip(node.inputs, _pull_back(g, node), strict=False):
            if gradient is not None and operand in dependent:
                part = _fit(gradient, operand)
                gradients[operand] = gradients[operand].plus(part) if operand in gradients else part
    return [gradients[target].node if target in gradients else tangent_zero(target) for target in targets]


def _added_in_place(total: Node, g: Node, part: Node) -> Node:
    """Costs as much as the part, so that the gradient of a loop over rows takes linear time."""
    window, start = unplaced(part.params, g.device) if part.op is GATHER else (part.params.window, part.inputs[1])
    return put_at(total, Place(window), (Term(get_at(total, window, start)) + Term(g)).node, start)


def _pull_back(g: _Masked, node: Node) -> Sequence[_Masked | None]:
    if not isinstance(node.op, Elementwise):
        return [each and _Masked(each) for each in node.op.gradient(g.node, node)]  # type: ignore[attr-defined]
    if len(g.masks) == _MOST_MASKS:  # A long chain of selections would take quadratic time.
        g = _Masked(_Masked(g.inner, g.masks[:1]).node, g.masks[1:])
    parts = [
        each and _Masked(each.node, g.masks) for each in node.op.gradient(*map(Term, (g.inner, node, *node.inputs)))
    ]
    return [each and _with_own_mask(each) for each in parts] if node.op in _SELECTIONS else parts


def _with_own_mask(g: _Masked) -> _Masked:
    """A selection's rule gives `where(condition, g, 0)` or `where(condition, 0, g)`."""
    condition, first, second = g.inner.inputs
    value = second.spec.is_scalar
    return _Masked(first if value else second, (*g.masks, (condition, value)))


def _fit(gradient: _Masked, operand: Node) -> _Masked:
    """Undo broadcasting and promotion, once for all rules."""
    if gradient.inner.shape == operand.shape:
        return _Masked(convert(gradient.inner, operand.dtype), gradient.masks)
    total = gradient.node
    padded = (1,) * (len(total.shape) - len(operand.shape)) + operand.shape
    if axes := [axis for axis, dim in enumerate(padded) if dim != total.shape[axis]]:
        total = reduce(SUM, total, axes, keepdims=True)
    return _Masked(convert(reshape(total, operand.shape), operand.dtype))
