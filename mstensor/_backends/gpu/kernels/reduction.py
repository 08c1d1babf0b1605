"""The kernel of a loop with folds. A team of threads goes along a row, or a chunk of one, once for each depth of folds.

The order of a sum depends only on the loop's shape and axes, never on what is fused with it. That is why graph mode has
eager mode's bits.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from mstensor._backends.gpu.adapters import Traits
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.folds import Fold
from mstensor._backends.gpu.kernels.points import Points
from mstensor._backends.gpu.kernels.strides import along
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.dtypes import uint32
from mstensor._base.shapes import contiguous_strides
from mstensor._ir.op import Reduction
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Kernel, Loop, Read, Step, Write, picker
from mstensor._ir.window import Window
from mstensor._ops.reductions import LONGEST_SERIAL_SUM, MAX, MIN

_CARD_THREADS = 256
_CARD_TURNS = 16
_FILLS_A_CARD = 1 << 16  # Threads.
_PAST_THE_CACHES, _STRIDED_TURNS = 1 << 20, 32
# Mesa 22 ends a thread's loops after 65,535 turns of them all together.
_MOST_TURNS = 60_000
_TURNS_OF_A_QUAD, _TURNS_OF_A_LOOPING_STEP = 6, 1000


class Layout(NamedTuple):
    """How threads share a loop. A task is one chunk of one row, or of four neighbouring rows."""

    # Whether the last axis is folded. If so a thread's four points lie along a row, and otherwise across four.
    is_along: bool
    length: int
    units: int  # Rows, or fours of them.
    threads: int
    team: int  # The threads of a task.
    turns: int

    @property
    def step(self) -> int:
        """The points of a row that a team takes in one turn."""
        return self.team * (4 if self.is_along else 1)

    @property
    def chunk(self) -> int:
        return self.step * self.turns

    @property
    def chunks(self) -> int:
        return -(-self.length // self.chunk)

    @property
    def tasks(self) -> int:
        return self.units * self.chunks

    @property
    def per_group(self) -> int:
        return self.threads // self.team


def longest_row(traits: Traits) -> int:
    """The longest row that is never cut into chunks."""
    return 4 * (_CARD_THREADS * _CARD_TURNS if traits.cooperative else LONGEST_SERIAL_SUM)


def layout_of(loop: Loop, traits: Traits) -> Layout:
    length = prod(loop.shape[axis] for axis in loop.axes)
    rows, is_along = loop.size // length, max(at for at, dim in enumerate(loop.shape) if dim > 1) in loop.axes
    units, steps = (rows, -(-length // 4)) if is_along else (-(-rows // 4), length)
    if not traits.cooperative:
        # Across rows each turn meets another page, so in a large array a thread takes no more than a cache can follow.
        is_strided = not is_along and loop.size >= _PAST_THE_CACHES and length > 2 * _STRIDED_TURNS
        return Layout(is_along, length, units, 64, 1, _STRIDED_TURNS if is_strided else LONGEST_SERIAL_SUM)
    # Neighbouring threads read neighbouring quads: along a row a team's do, and across rows those of several teams.
    team = min(_power_of_two(steps), _CARD_THREADS // (1 if is_along else min(_power_of_two(units), 16)))
    while team > (8 if is_along else 1) and units * team > 2 * _FILLS_A_CARD and 2 * steps <= team * _CARD_TURNS:
        team //= 2
    turns = _CARD_TURNS
    if not is_along:
        turns = min(max(_CARD_TURNS, _power_of_two(units * steps // _FILLS_A_CARD)), LONGEST_SERIAL_SUM)
    elif length > longest_row(traits) and units * steps < _FILLS_A_CARD * turns:
        turns = 4
    return Layout(is_along, length, units, _CARD_THREADS, team, turns)


def prepare(context: Context, loop: Loop) -> Kernel:
    layout = layout_of(loop, context.traits)
    return _Pass(context, loop, layout).kernel() if layout.chunks == 1 else _in_chunks(context, loop, layout)


def _in_chunks(context: Context, loop: Loop, layout: Layout) -> Kernel:
    """One kernel folds the chunks, and a shorter loop folds their results and goes on from there."""
    (fold,), count = loop.folds, len(loop.reads)
    step = loop.program[fold - count]
    assert isinstance(step.op, Reduction)
    partial = [step]
    if step.op.gives_index:
        source = [*(each.spec for each in loop.reads), *loop.program][step.args[0]]
        extreme = MIN if step.op.combine is MIN.combine else MAX
        partial = [Step(extreme, source.dtype, step.args[:1]), step._replace(dtype=uint32)]  # type: ignore[attr-defined]
    specs = [spec_of((layout.tasks * (1 if layout.is_along else 4),), each.dtype, context) for each in partial]
    head = loop._replace(
        program=(*loop.program[: fold - count], *partial), writes=tuple(map(Write, specs, (fold, fold + 1)))
    )
    first = _Pass(context, head, layout).kernel()

    kept = [axis for axis in range(len(loop.shape)) if axis not in loop.axes]
    rows = tuple(loop.shape[axis] for axis in kept)

    def with_chunks(window: Window, stride: int) -> Window:
        if layout.is_along:
            return Window((*rows, layout.chunks), (*window.strides, stride), window.offset)
        return Window((layout.chunks, *rows), (stride, *window.strides), window.offset)

    apart, stride = (layout.chunks, 1) if layout.is_along else (1, 4 * layout.units)
    results = with_chunks(Window(rows, tuple(each * apart for each in contiguous_strides(rows))), stride)
    after = loop.behind((each.value for each in loop.writes), [fold])
    needed = [at for at in after if at < count]
    reads = [Read(spec, results) for spec in specs]
    for spec, window in (loop.reads[at] for at in needed):
        reads.append(Read(spec, with_chunks(along(window, kept)._replace(offset=window.offset), 0)))
    order = [*needed, fold, *after[len(needed) :]]
    moved = {at: new for new, at in enumerate(order, len(specs))}
    later = [loop.program[at - count] for at in after[len(needed) :]]
    program = [each._replace(args=tuple(moved[at] for at in each.args)) for each in later]
    tail = Loop(
        results.shape,
        (len(rows) if layout.is_along else 0,),
        tuple(reads),
        (step._replace(args=tuple(range(len(specs)))), *program),
        tuple(Write(spec, moved[value]) for spec, value in loop.writes),
        loop.exact,
    )
    second, pick = prepare(context, tail), picker(needed)

    def run(*data: Any) -> Any:
        found = first(*data)
        return second(*(found if len(specs) > 1 else [found]), *pick(data))

    return run


class _Pass:
    """Writes the shader. What is the same along a row is loaded or computed once, outside the loops."""

    def __init__(self, context: Context, loop: Loop, layout: Layout) -> None:
        self._context, self._loop, self._layout = context, loop, layout
        kept = [axis for axis in range(len(loop.shape)) if axis not in loop.axes]
        self._points = points = Points(context, loop, loop.axes if layout.is_along else kept)
        self._across, self._within = (points.far, points.near) if layout.is_along else (points.near, points.far)
        self._parts = "x" if layout.is_along else "xyzw"  # The components that are rows of their own.
        self._known = {at for at, read in enumerate(loop.reads) if not any(along(read.window, loop.axes).strides)}
        self._of_rows = set(self._known)
        self._depths: dict[int, list[Fold]] = {}
        depths = [0] * len(loop.reads)
        for at, step in enumerate(loop.program, len(loop.reads)):
            depths.append(max(depths[each] for each in step.args) + isinstance(step.op, Reduction))
            if isinstance(step.op, Reduction):
                self._depths.setdefault(depths[-1], []).append(Fold(at, step, points.dtypes))
            if isinstance(step.op, Reduction) or self._of_rows.issuperset(step.args):
                self._of_rows.add(at)
        self._shared: dict[str, str] = {}
        self._is_of_points = [layout.chunks == 1 and each.spec.size == loop.size for each in loop.writes]

    def kernel(self) -> Kernel:
        loop, layout, points = self._loop, self._layout, self._points
        body = self._start() + "".join(self._fold(self._depths[each]) for each in sorted(self._depths)) + self._store()
        turns = min(layout.turns, -(-layout.length // layout.step)) * (len(self._depths) + 1)
        if (
            turns * (len(loop.program) * _TURNS_OF_A_LOOPING_STEP if points.has_loops else _TURNS_OF_A_QUAD)
            > _MOST_TURNS
        ):
            raise BeyondAdapterError
        size = layout.threads * len(self._parts)
        shared = "".join(f"\nvar<workgroup> {name}: array<{kind}, {size}>;" for name, kind in self._shared.items())
        outputs = [
            Binding(f"out{at}", each.spec.dtype, layout.length % 4 == 0 if is_of_points else not layout.is_along)
            for at, (each, is_of_points) in enumerate(zip(loop.writes, self._is_of_points, strict=True))
        ]
        sizes = {name: getattr(layout, name) for name in ("length", "units", "chunks", "tasks")}
        launch = self._context.launch(
            Shader(points.inputs, outputs, layout.threads, body, points.declarations + shared),
            -(-layout.tasks // layout.per_group),
            sizes | points.params,
            self._reach,
            late=points.late,
            exact=loop.exact,
            work=loop.size * len(loop.program),
        )
        return points.kernel(launch, [each.spec for each in loop.writes])

    def _start(self) -> str:
        layout = self._layout
        member, task = f"lane % {layout.team}u", f"lane / {layout.team}u"
        unit, chunk = "task / params.chunks", "task % params.chunks"
        if not layout.is_along:
            member, task = f"lane / {layout.per_group}u", f"lane % {layout.per_group}u"
            unit, chunk = "task % params.units", "task / params.units"
        start, stop = f"{chunk} * {layout.chunk}u", f"min(start + {layout.chunk}u, params.length)"
        if layout.chunks == 1:
            unit, start, stop = "task", "0u", "params.length"
        # A thread with no task repeats the last one, since every thread must reach each barrier.
        return f"""
    let member = {member if layout.team > 1 else "0u"};
    let has_task = group * {layout.per_group}u + {task} < params.tasks;
    let task = min(group * {layout.per_group}u + {task}, params.tasks - 1u);
    let start = {start};
    let stop = {stop};
    {self._across.start(unit if layout.is_along else f"{unit} * 4u")}
    {self._points.load(sorted(self._known))}"""

    def _fold(self, folds: Sequence[Fold]) -> str:
        points, state = self._points, {name: kind for each in folds for name, kind in each.state.items()}
        wanted = [at for each in folds for at in each.args]
        before, reads, steps = self._needs(wanted)
        takes = points.typed(sorted({*points.arguments(steps), *wanted} - set(steps))) | state | {"place": "u32"}
        lines = [*points.steps(steps), *(line for each in folds for line in each.take_in())]
        inner = f"""let place = vec4(at){" + vec4(0u, 1u, 2u, 3u)" * self._layout.is_along};
        {points.at_each_point(takes, lines, {f"next_{name}": kind for name, kind in state.items()})}"""
        is_ragged = self._layout.is_along and self._layout.length % 4
        for name in state:
            inner += f" {name} = {f'select({name}, next_{name}, place < vec4(stop))' if is_ragged else f'next_{name}'};"
        self._known.update(each.at for each in folds)
        return f"""
    {before}
    {" ".join(each.start() for each in folds)}
    {self._along_the_row(reads, inner)}
    {" ".join(self._gather(each) + each.finish(self._parts) for each in folds)}"""

    def _gather(self, fold: Fold) -> str:
        """Statements after which all of a team has the state of its whole task."""
        layout, parts = self._layout, list(enumerate(self._parts))
        pairs = (("x", "y"), ("z", "w"), ("x", "z")) if layout.is_along else ()
        text = " ".join(fold.merge(own, [f"{name}.{other}" for name in fold.state]) for own, other in pairs)
        if layout.team == 1:
            return text
        arrays = {name: f"shared{at}_{kind}" for at, (name, kind) in enumerate(fold.state.items())}
        self._shared |= {arrays[name]: kind for name, kind in fold.state.items()}
        apart = 1 if layout.is_along else layout.per_group

        def cells(lane: str, nth: int) -> list[str]:
            return [f"{array}[{lane} + {nth * layout.threads}u]" for array in arrays.values()]

        def copy(statement: str, lane: str) -> str:
            return " ".join(
                statement.format(own=f"{name}.{part}", cell=cell)
                for nth, part in parts
                for name, cell in zip(arrays, cells(lane, nth), strict=True)
            )

        merges = " ".join(fold.merge(part, cells(f"lane + half * {apart}u", nth)) for nth, part in parts)
        return f"""{text}
    for (var half = {layout.team // 2}u; half > 0u; half /= 2u) {{
        if member >= half && member < 2u * half {{ {copy("{cell} = {own};", "lane")} }}
        workgroupBarrier();
        if member < half {{ {merges} }}
    }}
    if member == 0u {{ {copy("{cell} = {own};", "lane")} }}
    workgroupBarrier();
    {copy("{own} = {cell};", f"lane - member * {apart}u")}"""

    def _store(self) -> str:
        points, layout, writes = self._points, self._layout, list(enumerate(self._loop.writes))
        of_rows = {at: each.value for at, each in writes if not self._is_of_points[at]}
        of_points = {at: each.value for at, each in writes if self._is_of_points[at]}
        part = ".x" * layout.is_along
        text = f"""
    if !has_task {{ return; }}
    {points.compute(set(of_rows.values()), self._known)}
    if member == 0u {{ {" ".join(f"out{at}(task, v{value}{part});" for at, value in of_rows.items())} }}"""
        self._known.update(of_rows.values())
        if not of_points:
            return text
        before, reads, _ = self._needs(list(of_points.values()))
        stores = [f"out{at}((task * params.length + at) / 4u, v{value});" for at, value in of_points.items()]
        if layout.length % 4:
            stores = [
                f"if at + {nth}u < stop {{ out{at}(task * params.length + at + {nth}u, v{value}.{part}); }}"
                for at, value in of_points.items()
                for nth, part in enumerate("xyzw")
            ]
        inner = " ".join([points.compute(set(of_points.values()), self._known), *stores])
        return f"{text}\n    {before}\n    {self._along_the_row(reads, inner)}"

    def _needs(self, wanted: Sequence[int]) -> tuple[str, list[int], list[int]]:
        """Statements for the rows' values that `wanted` need, and the reads and steps that they need at each point."""
        values, count = self._loop.behind(wanted, self._of_rows), len(self._loop.reads)
        steps = [at for at in values if at >= count]
        of_rows = {*wanted, *self._points.arguments(steps)} & self._of_rows
        before = self._points.compute(of_rows, self._known)
        self._known |= of_rows
        return before, [at for at in values if at < count], steps

    def _along_the_row(self, reads: Sequence[int], inner: str) -> str:
        step = self._layout.step
        return f"""for (var at = start + member * {step // self._layout.team}u; at < stop; at += {step}u) {{
        {self._within.start("at")}
        {self._points.load(reads)}
        {inner}
    }}"""

    def _reach(self, first: int, stop: int) -> list[Span]:
        layout = self._layout
        first, stop = first * layout.per_group, min(stop * layout.per_group, layout.tasks)
        minor = layout.chunks if layout.is_along else layout.units
        (top, left), (bottom, right) = divmod(first, minor), divmod(stop - 1, minor)
        outer, inner = (top, bottom + 1), (left, right + 1) if top == bottom else (0, minor)
        if layout.is_along:
            read = self._points.spans(_times(inner, layout.chunk), outer)
        else:
            read = self._points.spans(_times(inner, 4), _times(outer, layout.chunk))
        sizes = [layout.length if each else len(self._parts) for each in self._is_of_points]
        return [*read, *(_times((first, stop), each) for each in sizes)]


def _times(ends: tuple[int, int], factor: int) -> tuple[int, int]:
    return ends[0] * factor, ends[1] * factor


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
