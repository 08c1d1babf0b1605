"""A trace, and a call that it serves."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mstensor._base.dtypes import NUMPY_TYPES
from mstensor._base.quiet import quietly
from mstensor._engine.programs import BoundLeaves, Program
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
    """The program takes `scalars`, the call's tensors (arguments, `varying`, written captures), and constants."""

    guards: Guards
    varying: Sequence[int]  # Among the slots' values, the tensors that are another one at each call.
    numbers: Callable[[Sequence[Any]], Sequence[Any]] | None  # Picks those that have symbols.
    assumptions: Assumptions
    scalars: Sequence[tuple[Formula, Spec]]
    captures: Captures
    unused: Sequence[int]  # The arguments that the function got as captured tensors.
    program: Program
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
        if self.writes and (not self.captures.add_written(tensors, nodes) or self._writes_what_it_reads(tensors)):
            return UNSUITED
        numbers: Sequence[Any] = ()
        if self.numbers is not None:
            numbers = self.numbers(values)
            if (scalars := self._scalars(numbers)) is None:
                return UNSUITED
            nodes[:0] = scalars
        if (constants := self.captures.constants(self.program, len(nodes))) is None:
            return UNSUITED
        found = self._run_and_write(tensors, nodes, constants) if self.writes else self.program.run(nodes, constants)
        results = list(map(Tensor, found))
        for at, labels in self.labels:
            vars(results[at]).update(labels)
        for write, holder, key, rebuild in self.effects:
            write(values[holder], key, rebuild(results, numbers, values))
        return self.rebuild(results, numbers, values)

    def _writes_what_it_reads(self, tensors: Sequence[Tensor]) -> bool:
        return bool(shared_roots(tensors, self.writes, self.unused, self.captures.read_ids))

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

    def _run_and_write(self, tensors: Sequence[Tensor], nodes: list[Any], constants: BoundLeaves) -> list[Node]:
        first = len(self.scalars)
        # Holding a node would keep its memory from being reused.
        for at in self.unused:
            nodes[first + at] = given(nodes[first + at].spec)
        for at in self.writes:
            nodes[first + at] = nodes[first + at].spec
        writes = [WrittenTensor(tensors[at], first + at, replaces) for at, replaces in self.writes.items()]
        bases = [(tensors[at]._root()._slices(), result) for at, result in self.heirs]
        results = run_and_write(self.program, nodes, constants, writes)
        for base, result in bases:
            if base is not None:
                base.owner._swap(base.owner._node, results[result])
        return results


def shared_roots(
    tensors: Sequence[Tensor], written: Iterable[int], unused: Sequence[int], others: Iterable[int] = ()
) -> set[int]:
    """The `id` of each owner whose elements a written tensor has in common with another of `tensors` or `others`."""
    roots = [id(each if each._node is not None else each._root()) for each in tensors]
    for at in unused:
        roots[at] = at
    roots += others
    if len(set(roots)) == len(roots):
        return set()
    counts = Counter(roots)
    return {roots[at] for at in written if counts[roots[at]] > 1}
