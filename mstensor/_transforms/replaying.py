"""A trace, and a call that it serves."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES
from mstensor._base.quiet import quietly
from mstensor._engine.programs import Program
from mstensor._ir.node import Node, given
from mstensor._ir.spec import Spec
from mstensor._ir.symbol import Assumptions, Formula
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import WrittenTensor, run_and_write
from mstensor._transforms.capturing import Captures, evaluated
from mstensor._transforms.state.guards import Guards

# Gives a tree from the plan's results, the call's numbers and the slots' values.
Rebuild: TypeAlias = Callable[[Sequence[Tensor], Sequence[Any], Sequence[Any]], Any]

UNSUITED: Any = object()


class Effect(NamedTuple):
    """An assignment to a variable, an attribute or a container."""

    write: Callable[[Any, Any, Any], None]
    holder: int  # Among the slots' values.
    key: Any
    rebuild: Rebuild


@dataclass(slots=True, eq=False)
class Trace:
    """The program takes `scalars`, then the call's tensors: its arguments, `varying`, and those of `captures`."""

    guards: Guards
    varying: Sequence[int]  # Among the slots' values, the tensors that are another one at each call.
    numbers: Callable[[Sequence[Any]], Sequence[Any]] | None  # Picks those that have symbols.
    assumptions: Assumptions
    scalars: Sequence[tuple[Formula, Spec]]
    captures: Captures | None
    unused: Sequence[int]  # The arguments that the function got as captured tensors.
    program: Program
    constants: Sequence[Node]
    writes: Mapping[int, bool]  # Positions among the call's tensors, and whether each is replaced.
    heirs: Sequence[tuple[int, int]]  # Replaced tensors, each with the result that its earlier slices are to show.
    labels: Sequence[tuple[int, dict[str, object]]]  # Those of results that are not the default.
    rebuild: Rebuild
    effects: Sequence[Effect]

    def call(self, values: Sequence[Any], tensors: list[Tensor], nodes: list[Node]) -> Any:
        """The result, or `UNSUITED` with nothing done. `values` are the guards'. It takes the two lists over."""
        for at in self.varying:
            tensors.append(values[at])
            nodes.append(evaluated(values[at]._value()))
        if self.captures is not None and not self.captures.add_to(tensors, nodes):
            return UNSUITED
        numbers: Sequence[Any] = ()
        if self.numbers is not None:
            numbers = self.numbers(values)
            if (scalars := self._scalars(numbers)) is None:
                return UNSUITED
            nodes[:0] = scalars
        nodes += self.constants
        if not self.writes:
            results = list(map(Tensor, self.program(nodes)))
        elif shared_roots(tensors, self.writes, self.unused):
            return UNSUITED
        else:
            results = list(map(Tensor, self._run_and_write(tensors, nodes)))
        for at, labels in self.labels:
            vars(results[at]).update(labels)
        for write, holder, key, rebuild in self.effects:
            write(values[holder], key, rebuild(results, numbers, values))
        return self.rebuild(results, numbers, values)

    def _scalars(self, numbers: Sequence[Any]) -> list[Node] | None:
        try:
            for formula, expected in self.assumptions:
                # Only their text tells 0.0 from -0.0, and shows that a NaN is one again.
                if ((found := formula(numbers)) != expected or not found) and repr(found) != repr(expected):
                    return None
            return [
                given(spec, quietly(np.array, formula(numbers), NUMPY_TYPES[spec.dtype]), private=False)
                for formula, spec in self.scalars
            ]
        except (ArithmeticError, ValueError, TypeError):  # The function itself will meet the cause.
            return None

    def _run_and_write(self, tensors: Sequence[Tensor], nodes: list[Any]) -> list[Node]:
        first = len(self.scalars)
        # Holding a node would keep its memory from being reused.
        for at in self.unused:
            nodes[first + at] = given(nodes[first + at].spec)
        for at in self.writes:
            nodes[first + at] = nodes[first + at].spec
        writes = [WrittenTensor(tensors[at], first + at, replaces) for at, replaces in self.writes.items()]
        bases = [(tensors[at]._root()._slices(), result) for at, result in self.heirs]
        results = run_and_write(self.program, nodes, writes)
        for base, result in bases:
            if base is not None:
                base.owner._swap(base.owner._node, results[result])
        return results


def shared_roots(tensors: Sequence[Tensor], written: Iterable[int], unused: Sequence[int]) -> set[int]:
    """The `id` of each owner whose elements a written tensor has in common with another of `tensors`."""
    roots = [id(each if each._node is not None else each._root()) for each in tensors]
    for at in unused:
        roots[at] = at
    if len(set(roots)) == len(roots):
        return set()
    counts = Counter(roots)
    return {roots[at] for at in written if counts[roots[at]] > 1}
