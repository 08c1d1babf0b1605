"""Values. A node never changes once a tensor points at it, and its memory lives for as long as something holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._base.shapes import Shape
from mstensor._ir.mode import mode

if TYPE_CHECKING:
    from mstensor._ir.device import Device


@dataclass(eq=False, repr=False)
class Op:
    """A primitive. Ops compare by identity."""

    name: str

    def __repr__(self) -> str:
        return self.name


LEAF = Op("leaf")
SCALAR = Op("scalar")  # A number, as a 0-d host array whatever the device. Only elementwise ops take one.
RESHAPE = Op("reshape")  # Its input's memory under another shape.
IDENTITY = Op("identity")  # Its input's value as a distinct point of the graph.


class Node:
    """A value on a device (`data`), the op and inputs that give it, or both."""

    __slots__ = ("data", "device", "dtype", "inputs", "op", "params", "private", "shape", "size", "writer")

    def __init__(
        self, op: Op, inputs: tuple[Node, ...], shape: Shape, dtype: DataType, device: Device, data: Any = None
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.shape = shape
        self.size = prod(shape)
        self.dtype = dtype
        self.device = device
        self.data = data
        self.params: Any = None
        # Whether one tensor alone holds the memory, so that a writable export need not copy it first.
        self.private = False
        # Gives whoever else can write the memory, or None once nobody can.
        self.writer: Callable[[], object] | None = None

    @property
    def nbytes(self) -> int:
        return self.size * WIDTHS[self.dtype]

    def with_params(self, params: object) -> Node:
        self.params = params
        return self

    def holding(self, data: object) -> Node:
        """This value in other memory. Inside a gradient it stays connected to this node."""
        op, inputs = (IDENTITY, (self,)) if mode.recording else (LEAF, ())
        return Node(op, inputs, self.shape, self.dtype, self.device, data)


def leaf(data: object, shape: Shape, dtype: DataType, device: Device) -> Node:
    """A value in fresh memory that nothing else holds."""
    node = Node(LEAF, (), shape, dtype, device, data)
    node.private = True
    return node


def reshape(node: Node, shape: Shape) -> Node:
    """The same elements under another shape, with no copy."""
    if shape == node.shape:
        return node
    data = None if node.data is None else node.device.reshape(node.data, shape)
    return Node(RESHAPE, (unreshaped(node),), shape, node.dtype, node.device, data)


def unreshaped(node: Node) -> Node:
    """The node that owns `node`'s memory."""
    return node.inputs[0] if node.op is RESHAPE else node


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
