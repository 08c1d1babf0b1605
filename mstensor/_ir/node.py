"""Values. A node never changes once a tensor points at it, and its memory lives for as long as something holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from mstensor._base.data_type import DataType
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.op import Op, View
from mstensor._ir.spec import Spec, spec_of

LEAF = Op("leaf")  # A value that is given. One without data stands for a plan's argument.
RESHAPE = View("reshape", lambda g, node: (reshape(g, node.inputs[0].shape),))
IDENTITY = View("identity", lambda g, _: (g,))  # Its input's value as a distinct point of the graph.


class Node:
    """A value on a device (`data`), the op and inputs that give it, or both. Most are leaves, as the defaults say."""

    spec: Spec
    op = LEAF
    inputs: tuple[Node, ...] = ()
    params: Any = None
    # Whether one tensor alone holds the memory, so that a writable export need not copy it first.
    private = False
    # Gives whoever else can write the memory, or None once nobody can.
    writer: Callable[[], object] | None = None

    def __init__(
        self, op: Op, inputs: tuple[Node, ...], shape: Shape, dtype: DataType, device: Device, data: Any = None
    ) -> None:
        self.spec = spec_of(shape, dtype, device)
        self.data = data
        self.op = op
        self.inputs = inputs

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> DataType:
        return self.spec.dtype

    @property
    def device(self) -> Device:
        return self.spec.device  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        return self.spec.size

    @property
    def nbytes(self) -> int:
        return self.spec.nbytes

    def with_params(self, params: object) -> Node:
        self.params = params
        return self

    def holding(self, data: object) -> Node:
        """This value in other memory. Inside a gradient it stays connected to the graph."""
        if not mode.recording:
            return given(self.spec, data, private=False)
        # Taking this node's place lets the op's gradient use the value, where it would compute it again.
        takes_place = self.data is None and self.inputs and not isinstance(self.op, View)
        node = (
            Node(self.op, self.inputs, self.shape, self.dtype, self.device, data) if takes_place else alias(self, data)
        )
        mode.tape.add(node)
        return node.with_params(self.params if takes_place else None)


_blank = object.__new__


def given(spec: Spec, data: object = None, private: bool = True) -> Node:
    """A leaf of `spec`."""
    node = _blank(Node)
    node.spec = spec
    node.data = data
    node.private = private
    return node


def leaf(data: object, shape: Shape, dtype: DataType, device: Device) -> Node:
    """A value in fresh memory that nothing else holds."""
    return given(spec_of(shape, dtype, device), data)


def alias(node: Node, data: object = None) -> Node:
    """`node`'s value as a distinct point of the graph."""
    return Node(IDENTITY, (node,), node.shape, node.dtype, node.device, data)


def reshape(node: Node, shape: Shape) -> Node:
    """The same elements under another shape, with no copy."""
    spec = node.spec
    if shape == spec.shape:
        return node
    data = None if node.data is None else spec.device.reshape(node.data, shape)
    return Node(RESHAPE, (unreshaped(node),), shape, spec.dtype, spec.device, data)


def unreshaped(node: Node) -> Node:
    """The node that owns `node`'s memory."""
    return node.inputs[0] if node.op is RESHAPE else node


def is_exposed(node: Node) -> bool:
    """Whether others can write a value's memory."""
    writer = unreshaped(node).writer
    return writer is not None and writer() is not None


def keep(node: Node) -> Node:
    """`node` in a form that is safe to hold on to: a copy if others can write its memory."""
    owner = unreshaped(node)
    writer = owner.writer
    # The last test catches an export that another thread began meanwhile.
    if (writer is None or writer() is None) and owner.writer is writer:
        owner.private = False
        return node
    return node.holding(node.device.duplicate(node))


def in_order(roots: Iterable[Node], is_boundary: Callable[[Node], bool]) -> list[Node]:
    """The nodes behind `roots`, inputs first. Boundary nodes, and those only behind them, are left out."""
    order: list[Node] = []
    seen: set[Node] = set()
    # Iterative, because a graph may be far deeper than Python's stack.
    stack = [(root, False) for root in roots]
    while stack:
        node, inputs_done = stack.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen and not is_boundary(node):
            seen.add(node)
            stack.append((node, True))
            stack.extend((each, False) for each in reversed(node.inputs))
    return order
