"""Which elements of a graph's value are 0 by its structure, and not only for the present inputs."""

from mstensor._base.dtypes import KINDS, bool_, float32
from mstensor._ir.node import RESHAPE, Node, in_order, reshape
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.movement import ASSEMBLE, GATHER
from mstensor._ops.putting import GET, PUT
from mstensor._ops.table import CONVERT, ELEMENTWISE
from mstensor._ops.taking import TAKE, UNTAKE
from mstensor._ops.term import Term

# Run on 1 for each element that counts, these show which of their result's do.
_KEEPING = {
    ASSEMBLE,
    CONVERT,
    GATHER,
    GET,
    PUT,
    RESHAPE,
    TAKE,
    UNTAKE,
    *map(ELEMENTWISE.get, ("add", "multiply", "where")),
}


def support(x: Node) -> Node:
    """For each element, whether it can be other than 0 near the present values of the floats behind it."""
    marks: dict[Node, Node] = {}

    def mark_of(node: Node) -> Node:
        if node in marks:
            return marks[node]
        if KINDS[node.dtype] not in "fc":  # An index, a condition or a mask.
            return node
        return _as_mark(node) if node.spec.is_scalar else filled(1, node.shape, float32, node.device)

    for node in in_order([x], lambda each: KINDS[each.dtype] != "f" or each.op not in _KEEPING):
        inputs = tuple(map(mark_of, node.inputs))
        if node.op is RESHAPE:
            marks[node] = reshape(inputs[0], node.shape)
        else:
            marks[node] = _as_mark(Node(node.op, inputs, node.shape, float32, node.device).with_params(node.params))
    return convert(mark_of(x), bool_)


def _as_mark(x: Node) -> Node:
    return convert(Term(x).not_equal(0).node, float32)
