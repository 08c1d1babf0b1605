"""Reverse-mode differentiation. Gradients are graphs of the same ops, so they fuse and can be differentiated again."""

from collections.abc import Callable, Sequence

from mstensor._base.dtypes import KINDS, summed_in
from mstensor._ir.node import IDENTITY, RESHAPE, Node, Op, in_order, reshape
from mstensor._ops import structure
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.reductions import reduce
from mstensor._ops.table import MAX, MIN, PROD, SUM, Elementwise
from mstensor._ops.term import Term


def tangent_zero(node: Node) -> Node:
    """The gradient of a value that the result does not depend on."""
    return filled(0, node.shape, node.dtype, node.device)


def backward(result: Node, targets: Sequence[Node]) -> list[Node]:
    """The gradients of a one-element `result` with respect to each of `targets`, not yet evaluated."""
    dependent = set(targets)
    path = []
    for node in in_order([result], dependent.__contains__):
        if KINDS[node.dtype] == "f" and not dependent.isdisjoint(node.inputs):
            dependent.add(node)
            path.append(node)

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
        return _RULES[node.op](g, node)
    if node.op.gradient is None:
        return ()
    return [None if each is None else each.node for each in node.op.gradient(*map(Term, (g, node, *node.inputs)))]


def _fit(gradient: Node, operand: Node) -> Node:
    """Undo broadcasting and promotion, once for all rules."""
    extra = len(gradient.shape) - len(operand.shape)
    padded = (1,) * extra + operand.shape
    axes = [axis for axis, dim in enumerate(padded) if dim != gradient.shape[axis]]
    if axes:
        gradient = reduce(SUM, gradient, axes, keepdims=True)
    return convert(reshape(gradient, operand.shape), operand.dtype)


def _total(term: Term, axes: Sequence[int]) -> Term:
    return Term(reduce(SUM, term.node, axes, keepdims=True))


def _extreme(g: Node, node: Node) -> Sequence[Node]:
    is_extreme = Term(node.inputs[0]).equal(Term(node))
    ties = _total(Term(convert(is_extreme.node, summed_in(node.dtype))), node.params)
    return (is_extreme.where(Term(g) / ties, 0).node,)


def _product(g: Node, node: Node) -> Sequence[Node]:
    # Each element's gradient is the product of the others, which dividing by a zero cannot give.
    x = Term(convert(node.inputs[0], node.dtype))
    is_zero = x.equal(0)
    nonzero = is_zero.where(1, x)
    others = Term(reduce(PROD, nonzero.node, node.params, keepdims=True)) / nonzero
    zero_flags = Term(convert(is_zero.node, node.dtype))
    other_zeros = _total(zero_flags, node.params) - zero_flags
    # The one other zero stays a factor, so that second derivatives see it.
    zeros = is_zero.where(x, 0)
    factor = other_zeros.equal(0).where(1, other_zeros.equal(1).where(_total(zeros, node.params) - zeros, 0))
    return ((Term(g) * others * factor).node,)


def _matmul(g: Node, node: Node) -> Sequence[Node]:
    a, b = node.inputs
    return structure.matmul(g, structure.transpose(b)), structure.matmul(structure.transpose(a), g)


_RULES: dict[Op, Callable[[Node, Node], Sequence[Node]]] = {
    IDENTITY: lambda g, _: (g,),
    RESHAPE: lambda g, node: (reshape(g, node.inputs[0].shape),),
    SUM: lambda g, node: (convert(g, g.dtype, node.inputs[0].shape),),
    PROD: _product,
    MAX: _extreme,
    MIN: _extreme,
    structure.MATMUL: _matmul,
    structure.GATHER: lambda g, node: (structure.assemble([g], [node.params], node.inputs[0].shape),),
    structure.ASSEMBLE: lambda g, node: [structure.gather(g, window) for window in node.params],
    structure.TAKE: lambda g, node: (structure.untake(g, node.inputs[1], node.params, node.inputs[0].shape),),
    structure.UNTAKE: lambda g, node: (structure.take(g, node.inputs[1], node.params),),
    structure.TRANSFER: lambda g, node: (structure.transfer(g, node.inputs[0].device),),
}
