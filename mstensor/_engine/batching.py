"""Joins a plan's short steps into batches, since Python's cost for a step would be most of their time."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count

from mstensor._engine.replay import PlanStep, replay
from mstensor._engine.simplify import EMPTY
from mstensor._ir.batch import Batch, Member
from mstensor._ir.device import Device
from mstensor._ir.task import Call, Task, results_of
from mstensor._ops.movement import TRANSFER
from mstensor._ops.putting import GET, PUT


class Batched:
    """The same work as `steps`, in fewer. No batch reaches across the step `boundary`.

    `slots` has the new number of each slot that is given, is `needed` afterwards, or passes from one step to another.
    """

    def __init__(self, steps: Sequence[PlanStep], given: int, needed: Collection[int], boundary: int) -> None:
        self.steps: list[PlanStep] = []
        self.slots = {slot: slot for slot in range(given)}
        self._last_use = {slot: at for at, step in enumerate(steps) for slot in step.inputs}
        self._last_use |= dict.fromkeys(needed, len(steps))
        self._old_slots, self._done = count(given), 0
        for group in _groups(steps[:boundary]):
            self._add(group)
        self.boundary = len(self.steps)
        for group in _groups(steps[boundary:]):
            self._add(group)

    def _add(self, group: Sequence[PlanStep]) -> None:
        self._done += len(group)
        made = [next(self._old_slots) for step in group for _ in range(step.outputs)]
        step, kept = (group[0], made) if len(group) == 1 else self._joined(group, made)
        self.steps.append(step._replace(inputs=[self.slots[each] for each in step.inputs]))
        self.slots.update(zip(kept, count(len(self.slots))))

    def _joined(self, group: Sequence[PlanStep], made: Sequence[int]) -> tuple[PlanStep, list[int]]:
        tasks = [each.task for each in group if each.task is not None]
        inputs = sorted({slot for step in group for slot in step.inputs if slot < made[0]})
        kept = [slot for slot in made if self._last_use.get(slot, 0) >= self._done] or [made[-1]]
        own = {slot: at for at, slot in enumerate([*inputs, *made])}
        inner = [each._replace(inputs=[own[slot] for slot in each.inputs]) for each in group]
        members = [Member(each.kernel, each.inputs, results_of(task)) for each, task in zip(inner, tasks, strict=True)]
        results = [own[each] for each in kept]
        batch = Batch(len(inputs), members, results, replay(inner, len(inputs), results))
        return PlanStep(_device(tasks[0]).batched(batch), inputs, len(kept)), kept


def _groups(steps: Sequence[PlanStep]) -> Iterator[list[PlanStep]]:
    group: list[PlanStep] = []
    kind, filled = None, 0.0
    for step in steps:
        device = None if step.task is None or _is_alone(step.task) else _device(step.task)
        share = device and device.share_of_batch(step.kernel)
        own_kind = share and (id(device), share.kind)
        if group and (not share or own_kind != kind or filled + share.part > 1):
            yield group
            group, filled = [], 0.0
        group.append(step)
        kind, filled = own_kind, filled + (share.part if share else 0)
    if group:
        yield group


def _is_alone(task: Task) -> bool:
    """A put may have to be undone, and the place of one or of a get changes from run to run."""
    return isinstance(task, Call) and task.op in (GET, PUT, TRANSFER, EMPTY)


def _device(task: Task) -> Device:
    return results_of(task)[0].device  # type: ignore[no-any-return]
