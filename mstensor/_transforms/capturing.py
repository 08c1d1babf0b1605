"""The tensors that a traced function reaches without an argument, and whether its plan still suits them."""

from collections.abc import Sequence
from operator import attrgetter
from typing import TypeAlias
from weakref import WeakValueDictionary, ref

from mstensor._engine.evaluation import values
from mstensor._engine.programs import BoundLeaves, Program
from mstensor._ir.mode import mode
from mstensor._ir.node import LEAF, Node, given, in_order, keep
from mstensor._ir.spec import Spec
from mstensor._tensor.storage import Base, Memo
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.windows import with_value

# The labels that can change an op's result.
LABELS = "_layout", "_quantization", "_generic_code", "_is_none", "_is_parameter", "_requires_grad"
labels_of = attrgetter(*LABELS)

_State: TypeAlias = tuple[Spec, object, object, object]


class Shadow:
    """Takes a tensor's place in a trace: ops read `tensor`, and writes go to it."""

    def __init__(self, source: Tensor) -> None:
        self.source = ref(source)
        self.first = source._value()
        self.state = _state_of(source)
        self.was_made = source._trace is mode.capture.token
        self.stand_in = given(self.first.spec)
        self.tensor = Tensor(self.stand_in)._labelled_like(source)
        self.base: Base = self.tensor._new_base()  # For the slices that `source` had before the trace.

    @property
    def is_written(self) -> bool:
        return self.tensor._node not in (self.stand_in, None)

    @property
    def is_alive(self) -> bool:
        return is_alive(self.source())

    def renew_state(self) -> bool:
        """Note what the tensor is like now, and say whether the function has freed it or changed that."""
        before, source = self.state, self.source()
        if source is not None and not source._is_freed:
            self.state = _state_of(source)
        return source is not None and (source._is_freed or self.state != before)

    @property
    def is_replaced(self) -> bool:
        return self.base.owner is not self.tensor

    @property
    def has_written_heir(self) -> bool:
        """Whether the value that `set_data` left to the earlier slices was written too."""
        return self.is_replaced and self.base.owner._node is not self.stand_in


class Capturer:
    """`mode.capture` for one trace."""

    def __init__(self) -> None:
        self.token = object()
        self.inputs: list[Shadow] = []
        self.captured: list[Shadow] = []
        self.made: WeakValueDictionary[int, Tensor] = WeakValueDictionary()
        self._shows_names = False
        self._shadows: dict[int, Shadow] = {}
        self._views: WeakValueDictionary[int, Tensor] = WeakValueDictionary()

    def adopt(self, tensor: Tensor) -> object:
        """Note a tensor that the trace has made, and give the token for it to carry."""
        self.made[id(tensor)] = tensor
        return self.token

    def show_names(self) -> None:
        """Give the stand-ins their tensors' names. Until then they have none, so that one trace serves any name."""
        self._shows_names = True
        for shadow in *self.inputs, *self.captured:
            shadow.tensor.name = getattr(shadow.source(), "name", "")

    def add_input(self, tensor: Tensor) -> Tensor:
        """The stand-in for a tensor that each call brings anew."""
        self.inputs.append(shadow := self._new_shadow(tensor))
        return shadow.tensor

    def add_double(self, tensor: Tensor) -> Tensor:
        """`add_input` for a place that other threads can see, and where they must find a value meanwhile."""
        self.add_input(tensor)
        double = Tensor(keep(with_value(tensor._value())))._labelled_like(tensor)
        del self.made[id(double)]
        self.inputs[-1].source = ref(double)
        self._shadows[id(double)] = self.inputs[-1]
        return double

    def __call__(self, tensor: Tensor) -> Tensor:
        """The tensor that stands for `tensor` in the graph."""
        root = tensor._root()
        if self._is_traced(root):
            return tensor
        shape = tensor.shape
        if (shadow := self._shadow_of(root)) is None:
            self.captured.append(shadow := self._new_shadow(root))
            self._shadows[id(root)] = shadow
        if tensor is root:
            return shadow.tensor
        self._views[id(tensor)] = tensor
        if not tensor._is_slice:
            return shadow.tensor._view(shape)
        view = object.__new__(Tensor)
        view._base, view._windows = shadow.base, tensor._windows_on_root()
        return view

    def for_slicing(self, tensor: Tensor) -> Tensor:
        """After `set_data`, new slices must show the new value, which only the shadow has."""
        shadow = self._shadow_of(tensor._root())
        return self(tensor) if shadow is not None and shadow.is_replaced else tensor

    def computes(self, root: Tensor) -> bool:
        """Whether a tensor is the result of a traced op, which nothing outside can know."""
        return self._is_traced(root) and all(each.tensor is not root for each in self.inputs)

    def views(self) -> list[tuple[ref[Tensor], object]]:
        """The views that outlive the trace, whose windows the plan has built in."""
        return [(ref(each), _state_of_view(each)) for each in self._views.values() if not each._is_freed]

    def complete_constants(self) -> None:
        """Give their values to the tensors that the function computed of no input, and that a cache kept."""
        waiting = [(each, each._node) for each in self.made.values() if each._node and each._node.data is None]
        known = {each.stand_in: each.first for each in self.captured if each.was_made}
        unknown: set[Node] = set()
        for node in in_order([node for _, node in waiting], lambda each: each.data is not None or each in known):
            if node.op is LEAF or not unknown.isdisjoint(node.inputs):
                unknown.add(node)
        if waiting := [(tensor, node) for tensor, node in waiting if node not in unknown]:
            program = Program([node for _, node in waiting], list(known))
            for (tensor, node), value in zip(waiting, program(list(known.values())), strict=True):
                tensor._swap(node, value)

    def forget_values(self) -> None:
        """Holding a tensor's node would keep the first call from reusing its memory."""
        for each in (*self.inputs, *self.captured):
            del each.first

    def _is_traced(self, root: Tensor) -> bool:
        return root._trace is self.token and not root.is_concrete

    def _new_shadow(self, source: Tensor) -> Shadow:
        shadow = Shadow(source)
        shadow.tensor.name = source.name if self._shows_names else ""
        del self.made[id(shadow.tensor)]
        return shadow

    def _shadow_of(self, root: Tensor) -> Shadow | None:
        shadow = self._shadows.get(id(root))
        return shadow if shadow is not None and shadow.source() is root else None


class Captures:
    """The tensors whose values a program takes beside its arguments, and all else that it takes for granted of tensors.

    Each call brings those in `written` anew. Those in `read` and the values in `own` are its constants, which are bound
    once, and again after a change. It has the windows of `views` built in. It takes those in `kept` for its own, as it
    does all that the function made, which holds once they are gone.
    """

    def __init__(
        self,
        written: Sequence[Shadow],
        read: Sequence[Shadow],
        own: list[Node],
        views: Sequence[tuple[ref[Tensor], object]],
        kept: Sequence[ref[Tensor]],
    ) -> None:
        self._memo = memo = Memo()
        self._written = [(each.source, each.state) for each in written]
        self._read = [(each.source if (t := each.source()) is None else memo.follow(t), each.state) for each in read]
        self._own, self._views, self._kept = own, views, kept
        self.read_ids = frozenset(id(each.source()) for each in read)

    @property
    def are_gone(self) -> bool:
        """Whether no call can suit the plan any more."""
        return not all(is_alive(each()) for each, _ in (*self._written, *self._read))

    def add_written(self, tensors: list[Tensor], nodes: list[Node]) -> bool:
        """Add those tensors and their values, and say whether all are still what the plan was made for."""
        return _add_if_unchanged(self._written, tensors, nodes)

    def constants(self, program: Program, skipped: int) -> BoundLeaves | None:
        """The program's leaves after its first `skipped`, or None if they are not what it was made for."""
        for reference, state in self._views:
            if (view := reference()) is not None and (view._is_freed or _state_of_view(view) != state):
                return None
        if self._kept and any(is_alive(each()) for each in self._kept):
            return None
        if cell := self._memo.cell():
            return cell[0]  # type: ignore[no-any-return]
        nodes: list[Node] = []
        if not _add_if_unchanged(self._read, [], nodes):
            return None
        bound = program.bind(nodes + self._own, skipped)
        if bound.is_lasting:
            cell.append(bound)
        return bound


def _add_if_unchanged(known: Sequence[tuple[ref[Tensor], _State]], tensors: list[Tensor], nodes: list[Node]) -> bool:
    for reference, (spec, layout, quantization, requires_grad) in known:
        if (tensor := reference()) is None:
            return False
        node = tensor._node or (None if tensor._is_freed else tensor._value())
        if node is None or node.spec is not spec or tensor._requires_grad is not requires_grad:
            return False
        if tensor._layout is not layout or tensor._quantization is not quantization:
            return False
        tensors.append(tensor)
        nodes.append(evaluated(node) if node.data is None else node)
    return True


def is_alive(tensor: Tensor | None) -> bool:
    return tensor is not None and not tensor._is_freed


def evaluated(node: Node) -> Node:
    """`node`, with a value."""
    if node.data is not None:
        return node
    return with_value(node) if node.inputs else values([node])[0]


def _state_of(tensor: Tensor) -> _State:
    """All that can change about a tensor, but for its elements."""
    return tensor._value().spec, tensor._layout, tensor._quantization, tensor._requires_grad


def _state_of_view(view: Tensor) -> object:
    return view._root().handle, view._windows_on_root(), labels_of(view)
