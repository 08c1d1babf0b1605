"""Plans: prepared kernels over numbered slots. All that depends only on specs happens here, once."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from mstensor._base.caches import Cache, shared_cache
from mstensor._engine.fusion import fuse
from mstensor._engine.outline import Outline
from mstensor._engine.simplify import EMPTY, Simplified
from mstensor._ir.node import given
from mstensor._ir.spec import Spec
from mstensor._ir.task import Call, Kernel, Task, picker
from mstensor._ops.movement import TRANSFER

_MOST_PLANNED_OPS = 1 << 16
_MOST_KERNELS = 2048


class Plan(NamedTuple):
    """`run` takes the data of an outline's leaves, and gives that of its one root, or a sequence for several."""

    run: Kernel
    # For each root: the leaf whose memory it is, or None for memory that the run made.
    aliases: tuple[int | None, ...]
    # For each root: whether that memory is new and no other root's.
    is_private: tuple[bool, ...]


class _Step(NamedTuple):
    kernel: Kernel
    inputs: Sequence[int]
    outputs: int  # They take the next free slots.


_plans: Cache[Outline, Plan] = shared_cache(_MOST_PLANNED_OPS)
_kernels: Cache[Task, Kernel] = shared_cache(_MOST_KERNELS)


def plan_of(outline: Outline) -> Plan:
    """The plan of an outline, made if need be."""
    return _plans.get(outline) or _plans.put(outline, _plan(outline), len(outline.ops) + 16)


def _plan(outline: Outline) -> Plan:
    graph = Simplified(outline)
    tasks, specs = fuse(graph, outline.exact)
    slots = {value: slot for slot, value in enumerate(graph.leaves)}
    steps = []
    for task, inputs, outputs in tasks:
        kernel = _kernels.get(task) or _kernels.put(task, _prepare(task))
        steps.append(_Step(kernel, [slots[each] for each in inputs], len(outputs)))
        slots.update({value: slot for slot, value in enumerate(outputs, len(slots))})
    results, free = [], len(slots)
    for value, spec in graph.roots:
        if specs[value].shape == spec.shape:
            results.append(slots[value])
        else:
            steps.append(_Step(_reshaper(spec), [slots[value]], 1))
            results.append(free)
            free += 1
    owners = [slots[value] for value, _ in graph.roots]
    aliases = tuple(slot if slot < len(graph.leaves) else None for slot in owners)
    is_private = tuple(alias is None and owners.count(slot) == 1 for alias, slot in zip(aliases, owners, strict=True))
    return Plan(_replay(steps, len(graph.leaves), results), aliases, is_private)


def _prepare(task: Task) -> Kernel:
    spec = task.result if isinstance(task, Call) else task.writes[0].spec
    device = spec.device
    if isinstance(task, Call) and task.op is EMPTY:
        return lambda: device.empty(spec.shape, spec.dtype)
    if isinstance(task, Call) and task.op is TRANSFER:
        source = task.reads[0].spec
        return lambda data: device.adopt(source.device.host(given(source, data)).reshape(spec.shape))
    kernel: Kernel = device.prepare(task)
    return kernel


def _reshaper(spec: Spec) -> Kernel:
    reshape, shape = spec.device.reshape, spec.shape
    return lambda data: reshape(data, shape)


def _replay(steps: Sequence[_Step], leaves: int, results: Sequence[int]) -> Kernel:
    if len(steps) == 1:
        kernel, inputs, outputs = steps[0]
        if [*inputs, *results] == list(range(leaves + outputs)) and len(results) == outputs:
            return kernel
    last_use = {slot: at for at, step in enumerate(steps) for slot in step.inputs if slot >= leaves}
    for slot in results:
        last_use.pop(slot, None)
    program = [
        (kernel, picker(inputs), outputs > 1, [slot for slot in set(inputs) if last_use.get(slot) == at])
        for at, (kernel, inputs, outputs) in enumerate(steps)
    ]
    pick_results = itemgetter(*results) if results else picker(results)

    def run(*data: object) -> Any:
        slots = list(data)
        for kernel, pick, gives_several, finished in program:
            if gives_several:
                slots += kernel(*pick(slots))
            else:
                slots.append(kernel(*pick(slots)))
            for slot in finished:
                slots[slot] = None
        return pick_results(slots)

    return run
