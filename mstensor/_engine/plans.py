"""Plans: prepared kernels over numbered slots. All that depends only on specs happens here, once."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.cancellation import cancelled, check
from mstensor._base.collector import paused_collector
from mstensor._engine.arranging import ArrangedGraph
from mstensor._engine.batching import Batched
from mstensor._engine.donation import TaskOrder, schedule, undoing
from mstensor._engine.fusion import PlacedTask, fuse
from mstensor._engine.outline import Outline
from mstensor._engine.replay import PlanStep, Undo, replay, transaction
from mstensor._engine.simplify import EMPTY, Value
from mstensor._engine.timing import timed
from mstensor._ir.node import given
from mstensor._ir.spec import Spec
from mstensor._ir.task import Call, Kernel, Task
from mstensor._ops.movement import TRANSFER

_MOST_PLANNED_OPS = 1 << 16
_MOST_KERNELS = 2048


class ConstantTask(NamedTuple):
    """Work on constants alone. Its results take the next free slots."""

    task: Task
    kernel: Kernel
    inputs: Sequence[int]
    results: Sequence[Spec]


class Plan(NamedTuple):
    """`run` takes the data of an outline's leaves and then of `derived`, and gives its one root's or a sequence.

    If the outline has donations, `run` stops before the first write that cannot be undone. It then gives a function
    that does the rest, cannot fail, and gives the sequence.
    """

    run: Kernel
    # For each root: the argument of `run` whose memory it is, or None for memory that the run made or was donated.
    aliases: tuple[int | None, ...]
    # For each root: whether that memory is no other value's.
    is_private: tuple[bool, ...]
    # Over slots that begin with the leaves. `derived` are those of its slots that `run` takes.
    prelude: Sequence[ConstantTask]
    derived: Sequence[int]
    overwritten: frozenset[int]  # The donated leaves whose memory the run really takes.
    profiled: Callable[[], Kernel]  # Gives a `run` that times its kernels.
    steps: Sequence[PlanStep]  # Before they are batched.
    results: Sequence[tuple[int, int]]  # For each root: its slot, and the one whose memory that is.


class _Writes(NamedTuple):
    undos: Sequence[Undo]
    first_final: int
    overwritten: frozenset[int]


_plans: Cache[Outline, Plan] = shared_cache(_MOST_PLANNED_OPS)
_kernels: Cache[Task, Kernel] = shared_cache(_MOST_KERNELS)


def plan_of(outline: Outline) -> Plan:
    """The plan of an outline, made if need be."""
    return _plans.get(outline) or _plans.put(outline, _plan(outline), len(outline.ops) + 16)


class _Slots:
    """Numbers the values in the order that steps give them."""

    def __init__(self, given: Sequence[Value]) -> None:
        self.of = {value: slot for slot, value in enumerate(given)}
        self.steps: list[PlanStep] = []
        self._free = len(given)

    def add(
        self, kernel: Kernel, inputs: Sequence[Value], outputs: Sequence[Value | None], task: Task | None = None
    ) -> int:
        """Append a step, and give its first result's slot."""
        self.steps.append(PlanStep(kernel, [self.of[each] for each in inputs], len(outputs), task))
        first, self._free = self._free, self._free + len(outputs)
        self.of.update((value, slot) for slot, value in enumerate(outputs, first) if value is not None)
        return first


@paused_collector()
def _plan(outline: Outline) -> Plan:
    graph = ArrangedGraph(outline)
    roots = [value for value, _ in graph.roots]
    replaced = {roots[root]: graph.leaves[leaf] for root, leaf in outline.donations}
    tasks, specs = fuse(graph, outline.exact, replaced)
    constant, varying = ([each for each in tasks if each.outputs[0].is_constant is side] for side in (True, False))

    early, prelude = _Slots(graph.leaves), []
    for task, inputs, outputs in constant:
        early.add(_kernel_of(task), inputs, outputs)
        prelude.append(ConstantTask(task, *early.steps[-1][:2], [specs[each] for each in outputs]))
    used = dict.fromkeys([*(value for each in varying for value in each.inputs), *roots])
    derived = [value for value in used if value.is_constant and value.sources]

    slots = _Slots([*graph.leaves, *derived])
    given_count = len(slots.of)
    order = schedule(varying, roots, replaced)
    undos, first_final = _add_steps(order, roots, slots, bool(outline.donations))
    results = [
        slots.of[value] if specs[value].shape == spec.shape else slots.add(_reshaper(spec), [value], [None])
        for value, spec in graph.roots
    ]
    writes = _Writes(undos, first_final, frozenset(slots.of[each] for each in order.overwritten))
    return plan_from(
        slots.steps,
        given_count,
        list(zip(results, [slots.of[value] for value in roots], strict=True)),
        prelude,
        [early.of[each] for each in derived],
        writes if outline.donations else None,
    )


def plan_from(
    steps: Sequence[PlanStep],
    given: int,
    results: Sequence[tuple[int, int]],
    prelude: Sequence[ConstantTask],
    derived: Sequence[int],
    writes: _Writes | None = None,
) -> Plan:
    """The plan of some steps, over slots of which the first `given` are its leaves' and those of `derived`."""
    undos, first_final, overwritten = writes or ((), len(steps), frozenset[int]())

    def runner(steps: Sequence[PlanStep]) -> Kernel:
        needed = [*(slot for slot, _ in results), *(slot for each in undos for slot in each.inputs)]
        batched = Batched(steps, given, needed, first_final)
        moved = [batched.slots[slot] for slot, _ in results]
        if writes is None:
            return replay(batched.steps, given, moved)
        moved_undos = [Undo(kernel, [batched.slots[each] for each in inputs]) for kernel, inputs in undos]
        return transaction(batched.steps, given, moved, moved_undos, batched.boundary)

    profiled = cache(lambda: runner([PlanStep(timed(each.kernel, each.task), *each[1:3]) for each in steps]))
    owners = [owner for _, owner in results]
    aliases = tuple(slot if slot < given else None for slot in owners)
    is_private = tuple(slot >= given and owners.count(slot) == 1 for slot in owners)
    return Plan(runner(steps), aliases, is_private, prelude, derived, overwritten, profiled, steps, results)


def _add_steps(order: TaskOrder, roots: Sequence[Value], slots: _Slots, has_writes: bool) -> tuple[list[Undo], int]:
    """Gives what undoes the writes before the final tasks, and the number of those tasks' first step."""

    def raise_faults(values: Sequence[Value]) -> None:
        """A fault that a kernel found must be raised before it spreads to a tensor that outlives the run."""
        suspects = [each for each in values if each.spec.device.defers_faults and not each.spec.is_scalar]
        if suspects and has_writes:
            device = suspects[0].spec.device
            slots.add(lambda *data: device.raise_faults(data), suspects, [None])

    def add(placed: PlacedTask) -> int:
        return slots.add(_kernel_of(placed.task), placed.inputs, placed.outputs, placed.task)

    undos = []
    for placed in order.tasks:
        if (leaf := order.undoable.get(placed.outputs[0])) is not None:
            raise_faults(placed.inputs)
            save, restore = undoing(placed)
            saved, where = add(save), [slots.of[each] for each in save.inputs[1:]]
            undos.append(Undo(_kernel_of(restore), [slots.of[leaf], saved, *where]))
        add(placed)
    raise_faults(
        [each for each in (*roots, *(value for task in order.final for value in task.inputs)) if each in slots.of]
    )
    first_final = len(slots.steps)
    for placed in order.final:
        add(placed)
    return undos, first_final


def _kernel_of(task: Task) -> Kernel:
    if cancelled:
        check()
    return _kernels.get(task) or _kernels.put(task, _prepare(task))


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
