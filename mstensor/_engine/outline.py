"""A graph without its values, which is all that its plan depends on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mstensor._ir.node import LEAF, Node, in_order
from mstensor._ir.op import Op
from mstensor._ir.spec import Spec


class Outline(NamedTuple):
    """Positions count through `leaves` and then through `ops`."""

    leaves: tuple[Spec, ...]
    ops: tuple[tuple[Op, Spec, Any, tuple[int, ...]], ...]  # With their params and their inputs' positions.
    roots: tuple[int, ...]
    exact: bool
    constants: frozenset[int] = frozenset()  # The leaves that seldom change, so that work on them alone is kept.
    # Pairs of a root and the leaf whose place it takes, by their numbers. Such a leaf's memory may become a result's.
    donations: tuple[tuple[int, int], ...] = ()


def outline_of(roots: Sequence[Node], arguments: Sequence[Node], exact: bool) -> tuple[Outline, list[Node]]:
    """The outline, and its leaves: `arguments` and then all the others."""
    places = {node: at for at, node in enumerate(arguments)}

    def is_leaf(node: Node) -> bool:
        if node.data is None and node.op is not LEAF:
            return False
        places.setdefault(node, len(places))
        return True

    computed = in_order(roots, is_leaf)
    leaves = list(places)
    ops = []
    for node in computed:
        ops.append((node.op, node.spec, node.params, tuple([places[each] for each in node.inputs])))
        places[node] = len(places)
    specs = tuple([each.spec for each in leaves])
    return Outline(specs, tuple(ops), tuple([places[each] for each in roots]), exact), leaves
