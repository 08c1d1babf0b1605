"""Arithmetic notation for nodes, in which gradients and composed ops are written."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mstensor._base.dtypes import KINDS
from mstensor._ir.node import Node
from mstensor._ops.elementwise import elementwise
from mstensor._ops.table import ELEMENTWISE


class Term:
    """A node with operators, and with every elementwise op as a method. It only builds; nothing is computed."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @property
    def is_complex(self) -> bool:
        return KINDS[self.node.dtype] == "c"

    def _apply(self, name: str, *others: Term | complex) -> Term:
        operands = [other.node if isinstance(other, Term) else other for other in others]
        return Term(elementwise(ELEMENTWISE[name], self.node, *operands))

    def __getattr__(self, name: str) -> Callable[..., Term]:
        return partial(self._apply, name)

    def __neg__(self) -> Term:
        return self._apply("negative")

    def __add__(self, other: Term | complex) -> Term:
        return self._apply("add", other)

    def __sub__(self, other: Term | complex) -> Term:
        return self._apply("subtract", other)

    def __mul__(self, other: Term | complex) -> Term:
        return self._apply("multiply", other)

    def __radd__(self, other: float) -> Term:
        return self + other

    def __rmul__(self, other: float) -> Term:
        return self * other

    def __rsub__(self, other: float) -> Term:
        return Term(elementwise(ELEMENTWISE["subtract"], other, self.node))

    def __rtruediv__(self, other: float) -> Term:
        return Term(elementwise(ELEMENTWISE["divide"], other, self.node))

    def __truediv__(self, other: Term | complex) -> Term:
        return self._apply("divide", other)
