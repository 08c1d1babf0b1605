"""Decides which tasks write over a value that is no longer needed.

A run that raises must leave its donated leaves as they were. So a task that overwrites one either comes last, after
all that can fail, or is a put, whose few old elements are saved first.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from mstensor._engine.fusion import PlacedTask
from mstensor._engine.simplify import Value
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Loop, Read
from mstensor._ir.window import whole
from mstensor._ops.movement import TRANSFER
from mstensor._ops.putting import GET, PUT

_FARTHEST_NEED = 6


class TaskOrder(NamedTuple):
    """`tasks` run first and `final` last."""

    tasks: Sequence[PlacedTask]
    final: Sequence[PlacedTask]
    undoable: Mapping[Value, Value]  # For each result of a put in `tasks` that lies in a leaf's memory, that leaf.
    overwritten: set[Value]


def schedule(tasks: Sequence[PlacedTask], roots: Sequence[Value], replaced: Mapping[Value, Value]) -> TaskOrder:
    """`replaced` has, for each root that takes a leaf's place, that leaf."""
    if not replaced and not any(map(_is_put, tasks)):
        return TaskOrder(tasks, (), {}, set())
    kept = set(roots)
    donated = set(replaced.values()) - kept
    body, final, overwritten = _with_writes_last(tasks, replaced, donated)
    kept.update(value for each in final for value in each.inputs)

    body = list(_readers_first(body))
    last_reader = {value: at for at, each in enumerate(body) for value in each.inputs}
    fresh = {value for each in body for value in each.outputs if value.op is not TRANSFER}
    leaf_under, undoable = {leaf: leaf for leaf in donated}, {}
    for at, each in enumerate(body):
        if (target := _target(each)) is None or target in kept or last_reader[target] != at:
            continue
        if target in leaf_under:
            undoable[each.outputs[0]] = leaf_under[each.outputs[0]] = leaf_under[target]
        if target in leaf_under or target in fresh:
            body[at] = each._replace(task=each.task._replace(donated=True))  # type: ignore[arg-type]
    return TaskOrder(body, final, undoable, overwritten | set(undoable.values()))


def undoing(put: PlacedTask) -> tuple[PlacedTask, Call]:
    """The task that saves what a put overwrites, and the put that writes it back."""
    call = put.task
    assert isinstance(call, Call)
    target, _, *where = call.reads
    saved = spec_of(call.params.window.shape, call.result.dtype, call.result.device)
    save = Call(GET, call.params, (target, *where), saved, None, call.exact)
    restore = call._replace(reads=(target, Read(saved, whole(saved.shape)), *where))
    return PlacedTask(save, [put.inputs[0], *put.inputs[2:]], [Value(GET, saved)]), restore


def _is_put(placed: PlacedTask) -> bool:
    return isinstance(placed.task, Call) and placed.task.op is PUT


def _target(placed: PlacedTask) -> Value | None:
    """What a put writes into, if it could do so in place."""
    fits = _is_put(placed) and placed.task.reads[0].is_whole and placed.inputs.count(placed.inputs[0]) == 1
    return placed.inputs[0] if fits else None


def _with_writes_last(
    tasks: Sequence[PlacedTask], replaced: Mapping[Value, Value], donated: Container[Value]
) -> tuple[list[PlacedTask], list[PlacedTask], set[Value]]:
    """The tasks that stay, those that can overwrite leaves at the very end, and those leaves."""
    body: list[PlacedTask] = []
    final: list[PlacedTask] = []
    read_by_body: set[Value] = set()
    read_by_final: set[Value] = set()
    overwritten: set[Value] = set()
    for each in reversed(tasks):
        leaves = [replaced[value] for value in each.outputs if value in replaced and replaced[value] in donated]
        can_wait = len(leaves) == len(each.outputs) and read_by_body.isdisjoint(each.outputs)
        if can_wait and read_by_final.isdisjoint(leaves) and (task := _in_place(each, leaves)) is not None:
            final.append(each._replace(task=task))
            read_by_final.update(each.inputs)
            overwritten.update(leaves)
        else:
            body.append(each)
            read_by_body.update(each.inputs)
    return body[::-1], final[::-1], overwritten


def _in_place(placed: PlacedTask, leaves: Sequence[Value]) -> Call | Loop | None:
    """The task with each result in the memory of its leaf, if it reads each element of that just where it writes it."""
    task = placed.task
    if isinstance(task, Call):
        return task._replace(donated=True) if _target(placed) is leaves[0] else None
    if task.axes or task.may_fail or not leaves[0].spec.device.loops_in_place:
        return None
    places = []
    for write, leaf in zip(task.writes, leaves, strict=True):
        reads = [at for at, value in enumerate(placed.inputs) if value is leaf]
        if len(reads) != 1 or not task.reads[reads[0]].is_whole or write.spec.dtype is not leaf.spec.dtype:
            return None
        places += reads
    return task._replace(donated=tuple(places))


def _readers_first(tasks: Sequence[PlacedTask]) -> Iterator[PlacedTask]:
    """The same order, but that a put waits for those other readers of its target that need little else to run."""
    readers: dict[Value, list[PlacedTask]] = defaultdict(list)
    for each in tasks:
        for value in each.inputs:
            readers[value].append(each)
    waiting = {value: each for each in tasks for value in each.outputs}

    def needed(task: PlacedTask, depth: int) -> list[PlacedTask] | None:
        """The task after those that it still waits for, or None if they are far back or one is a put."""
        if _is_put(task) or depth > _FARTHEST_NEED:
            return None
        found: list[PlacedTask] = []
        for value in task.inputs:
            if (earlier := needed(waiting[value], depth + 1) if value in waiting else []) is None:
                return None
            found += earlier
        return [*found, task]

    for each in tasks:
        target = _target(each)
        others = [] if target is None else [other for other in readers.pop(target, ()) if other.outputs[0] in waiting]
        for task in (*(task for other in others for task in needed(other, 0) or ()), each):
            if task.outputs[0] in waiting:
                for value in task.outputs:
                    del waiting[value]
                yield task
