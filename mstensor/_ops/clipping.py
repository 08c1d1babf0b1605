"""Limits elements to a range."""

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES
from mstensor._ir.node import Node
from mstensor._ir.op import Elementwise
from mstensor._ops.elementwise import elementwise
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term


def clip(x: Node, low: Node | float | None, high: Node | float | None) -> Node:
    """`x` within the bounds that are given."""
    for bound, beyond in ((low, "less"), (high, "greater")):
        if bound is not None:
            x = _bounded(x, bound, ELEMENTWISE[beyond])
    return x


def _bounded(x: Node, bound: Node | float, beyond: Elementwise) -> Node:
    # Unlike `maximum`, a selection passes the whole gradient to an element that equals its bound.
    if isinstance(bound, Node):
        replaced = Term(elementwise(beyond, x, bound)).bitwise_or(Term(bound).isnan()).node
        return elementwise(ELEMENTWISE["where"], replaced, bound, x)
    if isinstance(bound, int) and KINDS[x.dtype] in "iu":
        limits = np.iinfo(NUMPY_TYPES[x.dtype])
        if beyond.numpy(bound, limits.min if beyond.name == "less" else limits.max):
            return x  # The bound excludes nothing that the type can hold.
    return elementwise(ELEMENTWISE["where"], bound != bound or elementwise(beyond, x, bound), bound, x)
