"""The tensors that a traced function reaches without an argument, and whether its plan still suits them."""

from collections.abc import Container, Sequence
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary, ref

from mstensor._engine.evaluation import values
from mstensor._ir.node import Node, given, keep, reshape
from mstensor._ir.spec import Spec
from mstensor._tensor.labels import OUTSIDE
from mstensor._tensor.tensor import Tensor

# The labels that can change a result. A name cannot.
LABELS = "_layout", "_quantization", "_generic_code", "_is_none", "_is_parameter", "_requires_grad"
labels_of = attrgetter(*LABELS)


class Captures(NamedTuple):
    """Each tensor comes with what it was like in the trace."""

    read: Sequence[tuple[Tensor, Spec, object]]  # The plan takes their values at each call.
    # Views, and what the function computed and kept. The plan has them built in.
    watched: Sequence[tuple[ref[Tensor], object]]

    def present_values(self) -> list[Node] | None:
        """The values of `read`, or None if a tensor is no longer what the plan was made for."""
        for reference, state in self.watched:
            if (tensor := reference()) is not None and _state_of(tensor) not in (None, state):
                return None
        found = []
        for tensor, spec, labels in self.read:
            node = tensor._node or (None if tensor._is_freed else tensor._value())
            if node is None or node.spec is not spec or labels_of(tensor) != labels:
                return None
            found.append(evaluated(node) if node.data is None else node)
        return found


class _Met(NamedTuple):
    tensor: Tensor
    stand_in: Node
    node: Node
    labels: object


class Capturer:
    """`mode.capture` for one trace: gives the node that stands for a tensor in the graph."""

    def __init__(self) -> None:
        self._met: dict[int, _Met] = {}
        self._built_in: WeakValueDictionary[int, Tensor] = WeakValueDictionary()

    def __call__(self, tensor: Tensor) -> Node:
        owner, node = tensor._root(), tensor._value()
        if owner._home is OUTSIDE:
            return node
        is_computed = self._computes(owner)
        if is_computed or tensor is not owner:
            self._built_in[id(tensor)] = tensor
        if is_computed:
            return node
        if id(owner) not in self._met:
            whole = owner._value()
            self._met[id(owner)] = _Met(owner, given(whole.spec), whole, labels_of(owner))
        return reshape(self._met[id(owner)].stand_in, node.shape)

    def finish(self, of_arguments: Container[Node]) -> tuple[Captures, list[Node], list[Node]]:
        """The captures; the stand-ins of those read and then of some constants; and the first values of all these.

        A tensor that the function freed or assigned to was its own, and so is a constant.
        """
        met, self._met = self._met.values(), {}
        is_own = [each.tensor._is_freed or self._computes(each.tensor) for each in met]
        read, own = ([each for each, mark in zip(met, is_own, strict=True) if mark is side] for side in (False, True))
        watched = [
            (ref(each), state)
            for each in self._built_in.values()
            if (state := _state_of(each)) is not None and each._root()._node not in of_arguments
        ]
        captures = Captures([(each.tensor, each.stand_in.spec, each.labels) for each in read], watched)
        nodes = [*(evaluated(each.node) for each in read), *(keep(evaluated(each.node)) for each in own)]
        return captures, [each.stand_in for each in (*read, *own)], nodes

    def _computes(self, owner: Tensor) -> bool:
        return owner._home is self and not owner.is_concrete


def evaluated(node: Node) -> Node:
    """`node`, with a value."""
    return values([node])[0] if node.data is None else node


def _state_of(tensor: Tensor) -> object:
    return None if tensor._is_freed else (tensor.is_concrete, tensor.shape, labels_of(tensor))
