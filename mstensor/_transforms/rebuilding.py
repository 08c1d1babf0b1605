"""Turns what a traced function returned or stored into a recipe for the same tree at each call."""

from collections.abc import Callable, Mapping
from typing import Any

from mstensor._base.errors import InvalidTypeError
from mstensor._base.trees import branch_of
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._ir.symbol import Symbol
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.capturing import LABELS
from mstensor._transforms.replaying import Rebuild
from mstensor._transforms.state.matchers import ATOMS
from mstensor._transforms.state.slots import ABSENT, Slot


class Outputs:
    """Collects the tensors that the plan must give. `sources` has the slot of each object that came from one."""

    def __init__(self, sources: Mapping[int, Slot]) -> None:
        self.roots: list[Node] = []
        self.labels: list[tuple[int, dict[str, object]]] = []
        self.wanted: list[Slot] = []
        self.places: list[int] = []  # Those of `wanted` among the slots' values, once the guards are made.
        self._sources = sources
        self._stored: dict[int, int] = {}
        self._stored_roots: dict[int, int] = {}

    def result(self, tree: Any) -> Rebuild:
        """For a result, in which every tensor is a new one."""
        if type(tree) is Symbol:
            return _number(tree)
        if isinstance(tree, Tensor):
            return _output(self._stored.pop(id(tree)) if id(tree) in self._stored else self.add(tree))
        if (branch := branch_of(tree)) is not None:
            return _branch(branch.make, [self.result(each) for each in branch.parts])
        try:
            key_of(tree)
        except UnkeyedError:
            raise InvalidTypeError(
                "compile expected a result of tensors, numbers, text and None, in lists, tuples, dicts and "
                f"dataclasses, got {type(tree).__name__}"
            ) from None
        return _constant(tree)

    def can_store(self, tree: Any) -> bool:
        """Whether a replay can make the like of a value. It cannot make an object, or a view on a lasting tensor."""
        if type(tree) in ATOMS or type(tree) is Symbol or tree is ABSENT or id(tree) in self._sources:
            return True
        if isinstance(tree, Tensor):
            # A replay would make separate tensors of one and its view.
            is_alone = self._stored_roots.setdefault(id(tree._root()), id(tree)) == id(tree)
            return is_alone and tree._root()._trace is mode.capture.token and not tree._is_freed
        branch = branch_of(tree)
        return branch is not None and all(map(self.can_store, branch.parts))

    def stored(self, tree: Any, once: bool) -> Rebuild:
        """For a stored value. With `once`, the objects that the function made are kept wherever they can be."""
        if type(tree) is Symbol:
            return _number(tree)
        if once and not self._has_substitutes(tree):
            return _constant(tree)
        if (slot := self._sources.get(id(tree))) is not None:
            at, places = len(self.wanted), self.places
            self.wanted.append(slot)
            return lambda _, __, values: values[places[at]]
        if isinstance(tree, Tensor):
            if id(tree) not in self._stored:
                self._stored[id(tree)] = self.add(tree)
            return _output(self._stored[id(tree)])
        if (branch := branch_of(tree)) is not None:
            return _branch(branch.make, [self.stored(each, once) for each in branch.parts])
        return _constant(tree)

    def add(self, tensor: Tensor) -> int:
        """Let the plan give a tensor's value, and say where among its results."""
        self.roots.append(tensor._kept())
        own = {name: value for name in ("name", *LABELS) if (value := getattr(tensor, name)) != getattr(Tensor, name)}
        if own:
            self.labels.append((len(self.roots) - 1, own))
        return len(self.roots) - 1

    def _has_substitutes(self, tree: Any) -> bool:
        if type(tree) is Symbol:
            return True
        if (slot := self._sources.get(id(tree))) is not None:
            return slot.held is not slot.value or slot.is_argument
        if isinstance(tree, Tensor):
            is_view_of_stand_in = tree._root() is not tree and id(tree._root()) not in mode.capture.made
            return is_view_of_stand_in and not tree._is_freed and not tree.is_concrete
        branch = branch_of(tree)
        return branch is not None and any(map(self._has_substitutes, branch.parts))


def _constant(value: Any) -> Rebuild:
    return lambda *_: value


def _output(at: int) -> Rebuild:
    return lambda tensors, _, __: tensors[at]


def _number(symbol: Symbol) -> Rebuild:
    formula = symbol.formula
    return (lambda _, numbers, __: formula(numbers)) if symbol.is_open else _constant(symbol.value)


def _branch(make: Callable[[list[Any]], Any], parts: list[Rebuild]) -> Rebuild:
    return lambda tensors, numbers, values: make([rebuild(tensors, numbers, values) for rebuild in parts])
