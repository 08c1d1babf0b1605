"""What one kernel does. A task holds no values, so a device prepares it once and runs it often."""

from collections.abc import Callable, Container, Iterable, Sequence
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.data_type import DataType
from mstensor._base.shapes import Shape
from mstensor._ir.op import Elementwise, Lookup, Primitive, Reduction
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.window import Window, folded, whole

# Takes the data of a task's reads, and gives fresh data for its one result, or a sequence for several.
Kernel: TypeAlias = Callable[..., Any]
# A call with more reads than this has no prologues.
MOST_PROLOGUES = 16


class Read(NamedTuple):
    """One argument of a kernel: contiguous data of `spec`, seen through `window`."""

    spec: Spec
    window: Window

    @property
    def is_whole(self) -> bool:
        return not self.spec.is_scalar and self.window.covers(self.spec.size)


class Step(NamedTuple):
    """One op of a loop. `args` count through the loop's reads and then through its earlier steps."""

    op: Elementwise | Reduction
    dtype: DataType
    args: tuple[int, ...]


# A program holds no sizes and no scalar values, so it can key a cache of compiled code.
Program: TypeAlias = tuple[Step, ...]


class Write(NamedTuple):
    """A step's values in row-major order: one for each point of the loop or, if `spec` is smaller, for each row."""

    spec: Spec
    value: int


class Loop(NamedTuple):
    """Fused ops over the points of `shape`, which is also the shape of each read's window.

    A row is the points that differ only on `axes`. A reduction step, or fold, casts its argument to its own type
    (unless it gives an index), and has one value for each row, which later steps see at each of its points.

    A loop has no fold; or one, over any axes, with only rows written; or else `is_rowwise`.
    """

    shape: Shape
    axes: tuple[int, ...]
    reads: tuple[Read, ...]
    program: Program
    writes: tuple[Write, ...]
    # The results must have the very bits that the steps give one by one. If not, the device may reorder sums, contract
    # a product with a sum, and choose among its forms of a function.
    exact: bool
    # For each write, a read whose memory it may take, or None. That read is whole, of the write's type, and nobody
    # else's. Only a loop without folds has any.
    donated: tuple[int | None, ...] = ()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def folds(self) -> list[int]:
        """The values that reductions give."""
        return [at for at, step in enumerate(self.program, len(self.reads)) if isinstance(step.op, Reduction)]

    @property
    def is_rowwise(self) -> bool:
        """Whether it needs each row more than once. Then `axes` are the last ones, within `Fusing.longest_row`."""
        return bool(self.axes) and (len(self.folds) > 1 or any(each.spec.size == self.size for each in self.writes))

    @property
    def goes_on_from_fold(self) -> bool:
        """Whether it has one fold and writes other rows than the fold's, so that `split_at_fold` applies."""
        return bool(self.axes) and not self.is_rowwise and [each.value for each in self.writes] != self.folds

    @property
    def is_copy(self) -> bool:
        """Whether it only moves elements, and so must keep their bits."""
        (op, dtype, _), *others = self.program
        return not others and op.name == "convert" and dtype is self.reads[0].spec.dtype

    @property
    def may_fail(self) -> bool:
        """Whether it checks indices."""
        return any(isinstance(step.op, Lookup) for step in self.program)

    def behind(self, values: Iterable[int], given: Iterable[int] = (), leaves: Container[int] = ()) -> list[int]:
        """`values` and all that they need, in order. What is `given` is left out. It and `leaves` need nothing."""
        needed, known = set(values), set(given)
        for at in reversed(range(len(self.reads), len(self.reads) + len(self.program))):
            if at in needed and at not in known and at not in leaves:
                needed.update(self.program[at - len(self.reads)].args)
        return sorted(needed - known)


class Call(NamedTuple):
    """A primitive, whose operands are what the windows of `reads` show.

    An epilogue is a loop without folds over the result's shape. Its first read is the result, its others follow the
    operands in the kernel's arguments, and its writes are the kernel's results.
    """

    op: Primitive
    params: Any
    reads: tuple[Read, ...]
    result: Spec
    epilogue: Loop | None
    exact: bool
    donated: bool = False  # Whether the result may take the memory of the first read.
    # None at all, or for each read a loop without folds that gives it, or None. The loop's reads take that one's place
    # among the kernel's arguments.
    prologues: tuple[Loop | None, ...] = ()


Task: TypeAlias = Loop | Call


def results_of(task: Task) -> list[Spec]:
    """The specs of what a task's kernel gives."""
    if isinstance(task, Loop):
        return [each.spec for each in task.writes]
    return [task.result] if task.epilogue is None else results_of(task.epilogue)


def split_at_fold(loop: Loop, prepare: Callable[[Loop], Kernel]) -> Kernel:
    """Runs a loop that has one fold as two: up to the fold, and on from its result."""
    (fold,), count = loop.folds, len(loop.reads)
    rows = folded(loop.shape, loop.axes)
    totals = spec_of(rows, loop.program[fold - count].dtype, loop.writes[0].spec.device)

    def part(values: list[int], reads: list[Read], writes: Iterable[Write], shape: Shape) -> Kernel:
        steps = [loop.program[at - count] for at in values[len(reads) :]]
        program = tuple(step._replace(args=tuple(map(values.index, step.args))) for step in steps)
        moved = tuple(Write(spec, values.index(value)) for spec, value in writes)
        return prepare(Loop(shape, () if shape is rows else loop.axes, tuple(reads), program, moved, loop.exact))

    def on_rows(read: Read) -> Read:
        strides = tuple(0 if dim == 1 else stride for dim, stride in zip(rows, read.window.strides, strict=True))
        return Read(read.spec, Window(rows, strides, read.window.offset))

    later = [each for each in loop.writes if each.value != fold]
    before, after = loop.behind([fold]), loop.behind((each.value for each in later), [fold])
    head_reads, tail_reads = ([at for at in values if at < count] for values in (before, after))
    place = next((at for at, each in enumerate(loop.writes) if each.value == fold), None)
    totals = totals if place is None else loop.writes[place].spec
    head = part(before, [loop.reads[at] for at in head_reads], [Write(totals, fold)], loop.shape)
    tail_inputs = [Read(totals, whole(rows)), *(on_rows(loop.reads[at]) for at in tail_reads)]
    tail = part([fold, *after], tail_inputs, later, rows)

    def run(*data: object) -> object:
        total = head(*[data[at] for at in head_reads])
        results = tail(total, *[data[at] for at in tail_reads])
        if place is None:
            return results
        several = [results] if len(later) == 1 else results
        return [*several[:place], total, *several[place:]]

    return run


def in_place(epilogue: Loop) -> Loop:
    """An epilogue that writes over the primitive's result, if one of its writes has that type."""
    dtypes = [each.spec.dtype for each in epilogue.writes]
    if epilogue.reads[0].spec.dtype not in dtypes or not epilogue.reads[0].is_whole:
        return epilogue
    place = dtypes.index(epilogue.reads[0].spec.dtype)
    return epilogue._replace(donated=tuple(0 if at == place else None for at in range(len(dtypes))))


def then_epilogue(call: Call, core: Kernel, epilogue: Kernel) -> Kernel:
    """Runs the kernels of a call without its epilogue, and of the epilogue, one after the other."""
    count = len(call.reads)
    return lambda *data: epilogue(core(*data[:count]), *data[count:])


def after_prologues(call: Call, rest: Kernel, prepare: Callable[[Loop], Kernel]) -> Kernel:
    """Runs the kernels of a call's prologues, and then that of the call without them."""
    parts, first = [], 0
    for each in call.prologues:
        count = 1 if each is None else len(each.reads)
        parts.append((each and prepare(each), slice(first, first := first + count)))
    return lambda *data: rest(*[run(*data[own]) if run else data[own.start] for run, own in parts], *data[first:])


def picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """The quickest function that gives the items at `places`, however few."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
