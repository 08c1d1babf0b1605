"""Does a plan's work on constants once for each value of theirs, and shares the results among plans."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary, ref

from mstensor._engine.plans import Plan
from mstensor._ir.node import Node, given, keep


class _Work:
    """One task on certain values. Nodes never change, so neither do its results, which live while a plan uses them."""

    def __init__(self) -> None:
        self.results: list[ref[Node]] = []


# By the task and its inputs: weak references to leaves, and earlier work.
_known: WeakValueDictionary[Hashable, _Work] = WeakValueDictionary()


class DerivedConstants:
    """What a plan's prelude gives, as `nodes`. It holds no leaf, so it keeps none from being written in place."""

    def __init__(self, plan: Plan, leaves: Sequence[Node]) -> None:
        read = sorted({slot for each in plan.prelude for slot in each.inputs if slot < len(leaves)})
        # A leaf that others can write gives a copy, which ends with this call and so never matches again.
        slots: dict[int, Node | None] = {at: keep(leaves[at]) for at in read}
        self._sources = [(at, ref(node)) for at, node in slots.items() if node is not None]
        keys: dict[int, Hashable] = {
            at: leaves[at].data.tobytes() if leaves[at].spec.is_scalar else source for at, source in self._sources
        }
        self._work, outputs, free, origins = [], [], len(leaves), {at: {at} for at in read}
        for task, _, inputs, specs in plan.prelude:
            work = _known.setdefault((task, *[keys[each] for each in inputs]), _Work())
            self._work.append(work)
            outputs.append(range(free, free := free + len(specs)))
            origins.update(dict.fromkeys(outputs[-1], set().union(*[origins[each] for each in inputs])))
            keys.update((slot, (work, at)) for at, slot in enumerate(outputs[-1]))
            slots.update(zip(outputs[-1], [each() for each in work.results], strict=False))

        needed, to_do = set(plan.derived), []
        for step, work, own in reversed(list(zip(plan.prelude, self._work, outputs, strict=True))):
            if any(slot in needed and slots.get(slot) is None for slot in own):
                to_do.append((step, work, own, set(step.inputs) - needed))
                needed.update(step.inputs)
        for (_, kernel, inputs, specs), work, own, finished in reversed(to_do):
            found = kernel(*[slots[each].data for each in inputs])  # type: ignore[union-attr]
            nodes = [given(*each, private=False) for each in zip(specs, found if specs[1:] else [found], strict=True)]
            work.results = list(map(ref, nodes))
            slots.update(zip(own, nodes, strict=True))
            slots.update(dict.fromkeys(finished))
        self.nodes: list[Any] = [slots[each] for each in plan.derived]
        # A plan that is not run again must not keep what came from a weight that has been written since.
        # So the end of a leaf puts its dead reference in the place of each such node.
        self._watches = [
            ref(leaves[at], partial(self.nodes.__setitem__, place))
            for place, slot in enumerate(plan.derived)
            for at in origins[slot]
        ]

    def is_for(self, leaves: Sequence[Node]) -> bool:
        """Whether these leaves are the very values that it came from."""
        for at, source in self._sources:  # noqa: SIM110  # A generator would double the time.
            if source() is not leaves[at]:
                return False
        return True
