"""Activations. Those in half precision are computed in float32 and rounded once."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from math import prod
from typing import Any

from mstensor._base.dtypes import KINDS, int64
from mstensor._base.shapes import checked_axis
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.rules import MICROSOFT, RuleContext, rule
from mstensor._ops.clipping import clip
from mstensor._ops.counting import coordinates
from mstensor._ops.elementwise import convert
from mstensor._ops.normalizing import gelu, log_softmax, widened
from mstensor._ops.reductions import ARGMAX, reduce, softmax
from mstensor._ops.term import Term

# Each is a function of a term, with its attributes. Recurrent layers name them too.
CURVES: dict[str, Callable[..., Term]] = {}


def _curve(op: str, domain: str = "") -> Callable[[Callable[..., Term]], Callable[..., Term]]:
    def enter(curve: Callable[..., Term]) -> Callable[..., Term]:
        @wraps(curve)
        def apply(x: Node, **attributes: Any) -> Node:
            return convert(curve(widened(x, x.dtype) if KINDS[x.dtype] == "f" else Term(x), **attributes).node, x.dtype)

        curve.__annotations__["x"] = "Node"  # The rule has the curve's signature, but takes a node.
        rule(op, domain=domain)(apply)
        CURVES[op] = curve
        return curve

    return enter


@_curve("LeakyRelu")
def _leaky_relu(x: Term, *, alpha: float = 0.01) -> Term:
    return x.greater(0).where(x, x * alpha)


@_curve("ThresholdedRelu")
def _thresholded_relu(x: Term, *, alpha: float = 1.0) -> Term:
    return x.greater(alpha).where(x, 0)


@_curve("Elu")
def _elu(x: Term, *, alpha: float = 1.0) -> Term:
    # The exponential never sees a large element, whose infinite slope would make the gradient NaN.
    is_positive = x.greater(0)
    return is_positive.where(x, is_positive.where(0, x).expm1() * alpha)


@_curve("Selu")
def _selu(x: Term, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Term:
    return _elu(x, alpha=alpha) * gamma


@_curve("Celu")
def _celu(x: Term, *, alpha: float = 1.0) -> Term:
    is_positive = x.greater(0)
    return is_positive.where(x, (is_positive.where(0, x) / alpha).expm1() * alpha)


@_curve("HardSigmoid")
def _hard_sigmoid(x: Term, *, alpha: float = 0.2, beta: float = 0.5) -> Term:
    return Term(clip((x * alpha + beta).node, 0, 1))


@_curve("HardSwish")
def _hard_swish(x: Term) -> Term:
    return x * _hard_sigmoid(x, alpha=1 / 6)


@_curve("Softplus")
def _softplus(x: Term) -> Term:
    return x.logaddexp(0)


@_curve("Softsign")
def _softsign(x: Term) -> Term:
    return x / (x.abs() + 1)


@_curve("Mish")
def _mish(x: Term) -> Term:
    return x * _softplus(x).tanh()


@_curve("Swish")
def _swish(x: Term, *, alpha: float = 1.0) -> Term:
    return x * (x * alpha).sigmoid()


@_curve("QuickGelu", MICROSOFT)
def _quick_gelu(x: Term, *, alpha: float = 1.702) -> Term:
    return _swish(x, alpha=alpha)


@_curve("Shrink")
def _shrink(x: Term, *, bias: float = 0.0, lambd: float = 0.5) -> Term:
    return x.less(-lambd).where(x + bias, x.greater(lambd).where(x - bias, 0))


@rule("Gelu")
@rule("Gelu", domain=MICROSOFT)
def _gelu(x: Node, *, approximate: str = "none") -> Node:
    return gelu(x, approximate)


@rule("BiasGelu", domain=MICROSOFT)
def _bias_gelu(x: Node, bias: Node) -> Node:
    return gelu((Term(x) + Term(bias)).node, "none")


@rule("FastGelu", domain=MICROSOFT)
def _fast_gelu(x: Node, bias: Node | None = None) -> Node:
    return gelu(x if bias is None else (Term(x) + Term(bias)).node, "tanh")


@rule("PRelu")
def _prelu(context: RuleContext, x: Node, slope: Node) -> Node:
    if context.opset < 7 and len(slope.shape) == 1:  # There it has one slope for each channel.
        slope = reshape(slope, slope.shape + (1,) * (len(x.shape) - 2))
    return Term(x).greater(0).where(Term(x), Term(x) * Term(slope)).node


def _hardmax(x: Node, axis: int) -> Node:
    if not x.size:
        return x
    first = Term(reduce(ARGMAX, x, axis, keepdims=True))
    return convert(first.equal(Term(coordinates(x.shape, axis, int64, x.device))).node, x.dtype)


def _along_axis(function: Callable[[Node, int], Node]) -> Callable[..., Node]:
    def apply(context: RuleContext, x: Node, *, axis: int | None = None) -> Node:
        if context.opset >= 13:
            return function(x, checked_axis(-1 if axis is None else axis, len(x.shape)))
        # Earlier, all the axes from `axis` on count as one.
        first = checked_axis(1 if axis is None else axis, len(x.shape))
        return reshape(function(reshape(x, (*x.shape[:first], prod(x.shape[first:]))), first), x.shape)

    return apply


softmax_along = rule("Softmax")(_along_axis(softmax))
rule("LogSoftmax")(_along_axis(log_softmax))
rule("Hardmax")(_along_axis(_hardmax))
