"""Computes a few small nodes on the host with their ops' NumPy forms, which is quicker than planning them."""

from typing import Any

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.quiet import quietly
from mstensor._engine.evaluation import values
from mstensor._ir.node import Node, in_order
from mstensor._ir.op import Elementwise, Primitive, View
from mstensor._models.importer.values import MOST_KNOWN


def folded(roots: list[Node]) -> list[Array] | None:
    """The values of nodes on `cpu`, or None if they are too large for the host to be the right place."""
    order = in_order(roots, lambda node: node.data is not None)
    if any(node.spec.size > MOST_KNOWN for node in order):
        return None
    if not all(isinstance(node.op, View | Elementwise | Primitive) for node in order):
        return [each.data for each in values(roots)]
    arrays: list[Array] = quietly(_computed, roots, order)
    return arrays


def _computed(roots: list[Node], order: list[Node]) -> list[Array]:
    found: dict[Node, Array] = {}
    for node in order:
        found[node] = _value(node, [found.get(each, each.data) for each in node.inputs])
    return [found.get(each, each.data) for each in roots]


def _value(node: Node, inputs: list[Array]) -> Array:
    op: Any = node.op
    if isinstance(op, View) and node.size:
        return (inputs[0] if node.params is None else node.params.of(inputs[0]).copy()).reshape(node.shape)
    out = np.empty(node.shape, NUMPY_TYPES[node.dtype])
    if node.size and isinstance(op, Elementwise):
        op.numpy(*inputs, out=out)
    elif node.size:
        op.numpy(node.params, out, *inputs)
    return out
