"""Walks a plan's steps. Each slot is released after its last use."""

from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.cancellation import cancelled, check, shielded
from mstensor._ir.task import Kernel, Task, picker

# A kernel, what picks its arguments from the slots, whether it gives several results, and the slots that then end.
_Instruction: TypeAlias = tuple[Kernel, Callable[[Sequence[Any]], Sequence[Any]], bool, list[int]]


class PlanStep(NamedTuple):
    """One call of a kernel."""

    kernel: Kernel
    inputs: Sequence[int]
    outputs: int  # They take the next free slots.
    task: Task | None = None  # With one, it can be timed and batched.


class Undo(NamedTuple):
    """Takes back a write to a donated leaf. It is due once all of its inputs exist."""

    kernel: Kernel
    inputs: Sequence[int]


def replay(steps: Sequence[PlanStep], given: int, results: Sequence[int]) -> Kernel:
    """Takes the first `given` slots, and gives the one result or a sequence of several."""
    if len(steps) == 1:
        kernel, inputs, outputs, _ = steps[0]
        if list(results) == list(range(given, given + outputs)):
            pick = picker(inputs)
            return kernel if list(inputs) == list(range(given)) else lambda *data: kernel(*pick(data))
    program = _instructions(steps, given, results)
    pick_results = itemgetter(*results) if results else picker(results)
    return lambda *data: pick_results(_walk(program, list(data)))


def transaction(
    steps: Sequence[PlanStep], given: int, results: Sequence[int], undos: Sequence[Undo], first_final: int
) -> Kernel:
    """Runs the steps before `first_final`, and undoes their writes if one raises. Gives a function for the rest."""
    program = _instructions(steps, given, {*results, *(slot for each in undos for slot in each.inputs)})
    body, final, pick_results = program[:first_final], program[first_final:], picker(results)

    def run(*data: object) -> Callable[[], Sequence[Any]]:
        slots = list(data)
        try:
            _walk(body, slots)
        except BaseException:
            with shielded():
                for kernel, inputs in reversed(undos):
                    if max(inputs) < len(slots):
                        kernel(*[slots[each] for each in inputs])
            raise
        return lambda: pick_results(_walk(final, slots, may_stop=False))

    return run


def _instructions(steps: Sequence[PlanStep], given: int, kept: Collection[int]) -> list[_Instruction]:
    last_use = {slot: at for at, step in enumerate(steps) for slot in step.inputs if slot >= given}
    for slot in kept:
        last_use.pop(slot, None)
    return [
        (kernel, picker(inputs), outputs > 1, [slot for slot in set(inputs) if last_use.get(slot) == at])
        for at, (kernel, inputs, outputs, _) in enumerate(steps)
    ]


def _walk(program: Sequence[_Instruction], slots: list[Any], may_stop: bool = True) -> list[Any]:
    for kernel, pick, gives_several, finished in program:
        if cancelled and may_stop:
            check()
        if gives_several:
            slots += kernel(*pick(slots))
        else:
            slots.append(kernel(*pick(slots)))
        for slot in finished:
            slots[slot] = None
    return slots
