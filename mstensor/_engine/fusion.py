"""Cuts a simplified graph into tasks, in an order that keeps few results alive."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from mstensor._engine.group import CHEAP, Group, Use
from mstensor._engine.simplify import SimplifiedGraph, Value
from mstensor._ir.op import Elementwise, Reduction
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import MOST_PROLOGUES, Call, Loop, Read, Step, Task, Write
from mstensor._ir.window import Window, compose, whole

_COSTLY_BYTES = 256 << 10
_MOST_PARTS = 4


class PlacedTask(NamedTuple):
    """A task, with the values that its kernel takes and gives."""

    task: Task
    inputs: Sequence[Value]
    outputs: Sequence[Value]


def fuse(
    graph: SimplifiedGraph, exact: bool, replaced: Mapping[Value, Value]
) -> tuple[list[PlacedTask], dict[Value, Spec]]:
    """The tasks, and the spec that each value is stored in. `replaced` has the leaf that a root is written over."""
    groups = _grouped(graph, replaced)
    specs = {value: value.spec for value in (*graph.leaves, *graph.computed)}
    # A loop can write a root in the shape that it is wanted in.
    written = {value for group in groups if group.members for value in group.stored}
    specs.update((value, spec) for value, spec in graph.roots if value in written)
    tasks = [_placed(group, specs, exact) for group in reversed(groups)]
    if not exact:
        tasks = _with_prologues(tasks, {value for value, _ in graph.roots})
    return list(_deepest_first(tasks, [value for value, _ in graph.roots])), specs


def _grouped(graph: SimplifiedGraph, replaced: Mapping[Value, Value]) -> list[Group]:
    """Groups, each before those that it reads from."""
    roots, costly = {value for value, _ in graph.roots}, _costly(graph.computed)
    uses: dict[Value, list[Use]] = {value: [] for value in (*graph.leaves, *graph.computed)}
    groups: list[Group] = []
    constant_groups: set[Group] = set()

    def absorbs(use: Use, is_stored: bool) -> bool:
        if use.value.is_constant and use.group not in constant_groups:
            return False
        # A loop that updates a donated leaf runs in place only while it stays elementwise.
        if type(use.value.op) is not Elementwise and use.group.updates(replaced):
            return False
        added = use.group.absorb(use, is_stored)
        for each in added or ():
            uses[each.value].append(each)
        return added is not None

    for value in reversed(graph.computed):
        needs = list({(each.group, each.window, each.is_operand): each for each in uses[value]}.values())
        is_root = value in roots
        is_repeated = _is_better_repeated(value) or _is_read_in_parts(value, needs)
        if not is_root and is_repeated and not any(each.is_operand for each in needs):
            is_done = all([absorbs(each, is_stored=False) for each in needs])  # noqa: C419
        elif needs:
            # Only the first group to run can give the value to the others.
            first = max(needs, key=lambda each: each.group.number)
            is_alone = sum(each.group is first.group for each in needs) == 1 and not first.is_operand
            is_done = is_alone and absorbs(first, is_root or len(needs) > 1)
        else:
            is_done = not is_root
        if not is_done:
            groups.append(Group(value, len(groups), costly))
            if value.is_constant:
                constant_groups.add(groups[-1])
            absorbs(groups[-1].use(value, whole(value.spec.shape)), is_stored=True)
    return groups


def _is_better_repeated(value: Value) -> bool:
    """Whether each user had better compute a value for itself, since that reads no more memory than storing it."""
    if not isinstance(value.op, Elementwise):
        return False
    large = [each.value for each in value.sources if 2 * len(value.sources) * each.value.spec.size >= value.spec.size]
    if not large:
        return True
    is_stored_anyway = len(large) == 1 and not isinstance(large[0].op, Elementwise)
    return is_stored_anyway and value.op.name in CHEAP and value.spec.nbytes >= max(large[0].spec.nbytes, _COSTLY_BYTES)


def _is_read_in_parts(value: Value, needs: Sequence[Use]) -> bool:
    """Whether one group reads a few slices of a value, which together are no more work than the whole."""
    if not isinstance(value.op, Elementwise) or not 1 < len(needs) <= _MOST_PARTS:
        return False
    points = sum(prod(each.window.shape) for each in needs)
    return points <= value.spec.size and all(each.group is needs[0].group for each in needs)


def _costly(computed: Sequence[Value]) -> set[Value]:
    """The large values that need a kernel other than their user's, for themselves or for a large source."""
    costly: set[Value] = set()
    for value in computed:
        needs_kernel = not isinstance(value.op, Elementwise) or any(each.value in costly for each in value.sources)
        if needs_kernel and value.spec.nbytes >= _COSTLY_BYTES:
            costly.add(value)
    return costly


def _placed(group: Group, specs: Mapping[Value, Spec], exact: bool) -> PlacedTask:
    core = group.core
    loop, inputs = _loop(group, specs, exact) if group.members else (None, [])
    if core is None:
        assert loop is not None
        return PlacedTask(loop, inputs, group.stored)
    reads = tuple(Read(specs[each.value], each.window) for each in group.operands)
    call = Call(core.op, core.params, reads, core.spec, loop, exact)  # type: ignore[arg-type]
    return PlacedTask(call, [*(each.value for each in group.operands), *inputs[1:]], group.stored)


def _loop(group: Group, specs: Mapping[Value, Spec], exact: bool) -> tuple[Loop, list[Value]]:
    members = group.members[::-1]
    computed = [(use.value, use.window) for use, _ in members]
    arguments = [each for _, uses in members for each in uses]

    def place(use: Use) -> object:
        # Each use of a scalar is a read of its own, so that equal numbers do not change the program.
        return use if use.value.spec.is_scalar else (use.value, use.window)

    reads: dict[object, tuple[Value, Window]] = {}
    inside = set(computed)
    for use in sorted(arguments, key=lambda each: each.value is not group.core):
        if place(use) not in inside:
            reads.setdefault(place(use), (use.value, use.window))
    slots = {key: slot for slot, key in enumerate([*reads, *computed])}
    program = []
    for use, uses in members:
        assert isinstance(use.value.op, Elementwise | Reduction)
        program.append(Step(use.value.op, use.value.spec.dtype, tuple(slots[place(each)] for each in uses)))
    results = {value: slots[value, window] for value, window in computed}
    writes = tuple(Write(specs[value], results[value]) for value in group.stored)
    seen = tuple(Read(specs[value], window) for value, window in reads.values())
    return Loop(group.shape, group.axes, seen, tuple(program), writes, exact), [value for value, _ in reads.values()]


def _with_prologues(tasks: Sequence[PlacedTask], roots: Container[Value]) -> list[PlacedTask]:
    """Moves into a call each loop whose one result only that call reads, whole or in parts, if the device can."""
    readers = Counter(value for each in tasks for value in each.inputs)
    loops = {
        each.outputs[0]: each
        for each in tasks
        if isinstance(each.task, Loop) and not (each.task.axes or each.task.may_fail) and len(each.outputs) == 1
    }
    moved: set[Value] = set()

    def with_own(placed: PlacedTask) -> PlacedTask:
        call, inputs, outputs = placed
        if (
            isinstance(call, Loop)
            or call.op not in call.result.device.fusing.prologues
            or len(call.reads) > MOST_PROLOGUES
        ):
            return placed
        parts = list(zip(call.reads, inputs, strict=False))
        found: dict[tuple[Read, Value], Loop | None] = {}
        for value in loops.keys() & inputs:
            own = {each: _seen_through(loops[value].task, each[0]) for each in parts if each[1] is value}  # type: ignore[arg-type]
            can_move = value not in roots and value.is_constant is outputs[0].is_constant and all(own.values())
            if can_move and len(own) == readers[value] and sum(prod(x.window.shape) for x, _ in own) <= value.spec.size:
                found |= own
                moved.add(value)
        if not found:
            return placed
        prologues = tuple(map(found.get, parts))
        reads = tuple(
            Read(loop.writes[0].spec, whole(loop.shape)) if loop else read
            for read, loop in zip(call.reads, prologues, strict=True)
        )
        arguments = [x for each in parts for x in (loops[each[1]].inputs if each in found else [each[1]])]
        return PlacedTask(call._replace(reads=reads, prologues=prologues), [*arguments, *inputs[len(parts) :]], outputs)

    return [each for each in list(map(with_own, tasks)) if each.outputs[0] not in moved]


def _seen_through(loop: Loop, read: Read) -> Loop | None:
    """The loop over the points of a read of its result, if there are any and windows can show its own reads."""
    shape, ((spec, value),) = read.window.shape, loop.writes
    reads = [Read(own, seen) for own, window in loop.reads if prod(shape) and (seen := compose(read.window, window))]
    write = Write(spec_of(shape, spec.dtype, spec.device), value)
    return loop._replace(shape=shape, reads=tuple(reads), writes=(write,)) if len(reads) == len(loop.reads) else None


def _deepest_first(tasks: Sequence[PlacedTask], roots: Sequence[Value]) -> Iterator[PlacedTask]:
    """A long chain runs before the short branches that join it, whose results would otherwise all wait for it."""
    makers = {value: at for at, task in enumerate(tasks) for value in task.outputs}
    needs = [{makers[value] for value in task.inputs if value in makers} for task in tasks]
    depths: list[int] = []
    for each in needs:
        depths.append(1 + max((depths[at] for at in each), default=0))
    done: set[int] = set()
    stack = [makers[value] for value in reversed(roots) if value in makers]
    while stack:
        if missing := needs[stack[-1]] - done:
            stack += sorted(missing, key=depths.__getitem__)
        elif (at := stack.pop()) not in done:
            done.add(at)
            yield tasks[at]
