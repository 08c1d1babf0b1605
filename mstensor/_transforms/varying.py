"""Guards a trace's numbers and tensors, and puts substitutes in the slots whose values have been seen to change."""

from collections.abc import Collection
from functools import partial
from operator import itemgetter

from mstensor._ir.symbol import Assumptions, Symbol, lifted
from mstensor._tensor.tensor import Tensor
from mstensor._transforms.capturing import Capturer, labels_of
from mstensor._transforms.state import matchers
from mstensor._transforms.state.slots import Matcher, Slot


class Inputs:
    """`varying` has the paths of those slots. Tensors whose owner's `id` is in `pinned` get no substitute."""

    def __init__(self, capturer: Capturer, varying: Collection[object], pinned: Collection[int], symbols: bool) -> None:
        self.tensors: list[Slot] = []
        self.numbers: list[Slot] = []
        self.assumptions: Assumptions = []
        self._fixed: list[Slot] = []
        self._capturer, self._varying, self._pinned = capturer, varying, pinned
        self._has_symbols = symbols and bool(varying)

    def add(self, slot: Slot) -> None:
        """For `Reach`."""
        value = slot.value
        varies = slot.path in self._varying and slot.can_substitute
        if isinstance(value, Tensor):
            self._add_tensor(slot, value, varies)
        elif callable(value):
            # `math.sqrt` would ask a symbol for its very value.
            if self._has_symbols and value.__module__ == "math" and slot.can_substitute:
                slot.substitute(partial(lifted, value))
        elif varies and self._has_symbols:
            slot.matches = matchers.of_class(type(value))
            slot.substitute(Symbol(value, itemgetter(len(self.numbers)), self.assumptions, self._capturer.token))
            self.numbers.append(slot)
        else:
            slot.matches = matchers.equal_to(value)

    def _add_tensor(self, slot: Slot, tensor: Tensor, varies: bool) -> None:
        if tensor._trace is self._capturer.token and slot.is_argument:
            return
        if varies and not tensor._is_freed and id(tensor._root()) not in self._pinned and not slot.is_argument:
            slot.matches = _like(tensor)
            slot.substitute(self._capturer.add_double(tensor))
            self.tensors.append(slot)
        else:
            is_same, is_like = matchers.identical_to(tensor), _like(tensor)
            slot.matches = Matcher("{1}({0}) and {2}({0})", is_same, is_like)
            self._fixed.append(slot)

    def rely_on_captures(self, captured: Collection[int]) -> None:
        """The tensors with these `id`s have their shapes and labels checked when their values are taken."""
        for slot in self._fixed:
            if id(slot.value) in captured:
                slot.matches = matchers.identical_to(slot.value)


def _like(tensor: Tensor) -> Matcher:
    if tensor._is_freed:
        return Matcher("{0}._is_freed")
    expression = "({0}._node or {0}._value()).spec is {1} and {2}({0}) == {3}"
    return Matcher(expression, tensor._value().spec, labels_of, labels_of(tensor))
