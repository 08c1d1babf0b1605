"""The ops beyond ONNX's that the translation of a Lite training graph holds."""

from __future__ import annotations

from mstensor._engine.backward import backward
from mstensor._ir.node import Node
from mstensor._models.importer.rules import rule
from mstensor._ops.movement import stop_gradient
from mstensor._ops.random import Draw, uniform
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term

_DOMAIN = "mstensor"
GRADIENT = f"{_DOMAIN}.Gradient"


@rule("Uniform", domain=_DOMAIN, folds=False)
def _uniform(like: Node, state: Node) -> Node:
    """Numbers from 0 to below 1, which are a function of a generator's state."""
    return uniform(Draw(state), like.shape, like.dtype)


@rule("Variable", domain=_DOMAIN, folds=False)
def _variable(x: Node) -> Node:
    """`x` as a point of the graph that no gradient passes."""
    return stop_gradient(x)


@rule("Gradient", domain=_DOMAIN, folds=False)
def _gradient(variable: Node, y: Node, dy: Node) -> Node:
    """The gradient of a `Variable`, if that of `y` is `dy`."""
    weighted = Term(y) * Term(stop_gradient(dy))
    return backward(reduce(SUM, weighted.node, range(len(y.shape)), keepdims=True), [variable])[0]
