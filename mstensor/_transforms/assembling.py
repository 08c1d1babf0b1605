"""Puts a trace together from what the function was seen to do."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mstensor._engine.outline import outline_of
from mstensor._engine.programs import Program
from mstensor._ir.node import Node, keep
from mstensor._ir.symbol import is_symbol
from mstensor._ir.task import picker
from mstensor._transforms.capturing import Capturer, Captures, Shadow, evaluated
from mstensor._transforms.rebuilding import Outputs
from mstensor._transforms.replaying import Effect, Rebuild, Trace
from mstensor._transforms.state.guards import Guards
from mstensor._transforms.state.slots import Slot
from mstensor._transforms.varying import Inputs


class Observations(NamedTuple):
    """What the function reached and did. `heirs` and `unused` are as in `Trace`."""

    slots: Sequence[Slot]
    containers: Sequence[Slot]  # Those that must stay distinct objects.
    effects: Sequence[tuple[Slot, Effect]]  # Each with the slot of its holder.
    heirs: Mapping[Shadow, int]
    unused: Sequence[int]


class Assembler:
    def __init__(
        self, capturer: Capturer, inputs: Inputs, outputs: Outputs, rebuild: Rebuild, seen: Observations
    ) -> None:
        self._capturer, self._inputs, self._outputs, self._rebuild = capturer, inputs, outputs, rebuild
        slots, containers, effects, self._heirs, self._unused = seen
        holders = [slot for slot, _ in effects]
        self._guards = Guards(slots, [*holders, *outputs.wanted, *inputs.tensors, *inputs.numbers], containers)
        outputs.places += map(self._guards.place_of, outputs.wanted)
        self._effects = [each._replace(holder=self._guards.place_of(slot)) for slot, each in effects]

    def trace(self, captured: Sequence[Shadow], kept: Sequence[Shadow] = ()) -> Trace:
        """One that reads `captured` at each call, and that suits no call while a tensor in `kept` lives.

        Every other captured tensor is a constant with the value that it had at first.
        """
        written, read = ([each for each in captured if each.is_written is side] for side in (True, False))
        taken = set(captured)
        own = [each for each in self._capturer.captured if each not in taken]
        arguments = [*self._capturer.inputs, *written]
        writes = [at for at, each in enumerate(arguments) if each.is_written]
        roots = [*new_values(arguments), *self._outputs.roots]
        scalars = [each for each in outline_of(roots, (), exact=False)[1] if is_symbol(each.params)]
        program = Program(
            roots,
            [*scalars, *(each.stand_in for each in arguments)],
            [each.stand_in for each in (*read, *own)],
            {root: len(scalars) + at for root, at in enumerate(writes)},
        )
        constants, place = [keep(evaluated(each.first)) for each in own], self._guards.place_of
        return Trace(
            guards=self._guards,
            varying=list(map(place, self._inputs.tensors)),
            numbers=picker(list(map(place, self._inputs.numbers))) if self._inputs.numbers else None,
            assumptions=self._inputs.assumptions,
            scalars=[(each.params.formula, each.spec) for each in scalars],
            captures=Captures(written, read, constants, self._capturer.views(), [each.source for each in kept]),
            unused=self._unused,
            program=program,
            writes={at: arguments[at].is_replaced for at in writes},
            heirs=[(at, self._heirs[each]) for at, each in enumerate(arguments) if each in self._heirs],
            labels=self._outputs.labels,
            rebuild=self._rebuild,
            effects=self._effects,
        )


def new_values(shadows: Sequence[Shadow]) -> list[Node]:
    """Those of the tensors that were written."""
    return [each.tensor._value() for each in shadows if each.is_written]
