"""The values that share a kernel. A group grows from its result towards its sources."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from itertools import compress
from math import prod

from mstensor._base.shapes import Shape
from mstensor._engine.simplify import Value
from mstensor._ir.device import Fusing
from mstensor._ir.op import Elementwise, Lookup, Reduction
from mstensor._ir.window import Window, compose, folded, merge_axes, repeated, split_shape, whole

# Past this, compiling a kernel costs more than the trips to memory that it saves.
MAX_STEPS = 128
# All that a kernel reads is alive at once, so a long chain must not gather every large result on its way.
_MOST_COSTLY_READS = 4
# Up to here, starting a kernel costs more than repeating work in another.
_TINY = 4096
# Doing one of these ops on one tensor a few times over costs less than storing its result.
CHEAP, _FEW_REPEATS = {"add", "subtract", "multiply", "negative", "convert"}, 8


class Use:
    """A group's need of a value, through a window over its points. An operand must be stored.

    Those are a lookup's table, and a primitive's operands, which have their own windows.
    """

    __slots__ = ("group", "is_operand", "value", "window")

    def __init__(self, group: Group, value: Value, window: Window, is_operand: bool = False) -> None:
        self.group = group
        self.value = value
        self.window = window
        self.is_operand = is_operand


class Group:
    """A loop, a primitive (`core`), or a primitive and its epilogue."""

    def __init__(self, result: Value, number: int, costly: Container[Value]) -> None:
        self.number = number
        self.shape = result.spec.shape
        self.axes: tuple[int, ...] = ()
        self.core: Value | None = None
        self.operands: list[Use] = []
        self.members: list[tuple[Use, list[Use]]] = []  # Each with its arguments, users first.
        self.stored: list[Value] = []
        self._fusing: Fusing = result.spec.device.fusing
        self._costly = costly
        self._reads: set[tuple[Value, Window]] = set()
        self._uses: list[Use] = []

    def use(self, value: Value, window: Window) -> Use:
        """Note that the loop reads this."""
        self._uses.append(Use(self, value, window))
        if not value.spec.is_scalar:
            self._reads.add((value, window))
        return self._uses[-1]

    def updates(self, replaced: Mapping[Value, Value]) -> bool:
        """Whether it stores a value that takes the place of a leaf which it reads."""
        return any((replaced.get(each), whole(self.shape)) in self._reads for each in self.stored)

    def absorb(self, use: Use, is_stored: bool) -> Sequence[Use] | None:
        """Compute a value here instead of reading it, if that fits. Gives the uses that this adds."""
        value = use.value
        if len(self.members) == MAX_STEPS or (is_stored and len(self.stored) == self._fusing.writes):
            return None
        if isinstance(value.op, Elementwise):
            added = self._absorb_elementwise(use, is_stored)
        elif isinstance(value.op, Reduction):
            added = self._absorb_fold(use, is_stored)
        else:
            added = self._absorb_core(use, is_stored)
        if added is not None and is_stored:
            self.stored.append(value)
        return added

    def _absorb_elementwise(self, use: Use, is_stored: bool) -> Sequence[Use] | None:
        value, window = use.value, use.window
        if (is_stored and not self._can_store(use)) or self._repeats_work(value, window):
            return None
        if isinstance(value.op, Lookup) and prod(compress(window.shape, window.strides)) < value.spec.size:
            return None
        windows = [compose(window, each.window) for each in value.sources]
        if None in windows and self._split_for(use):
            windows = [compose(use.window, each.window) for each in value.sources]
        sources = [(each.value, seen) for each, seen in zip(value.sources, windows, strict=True) if seen is not None]
        return (
            self._join(use, sources)
            if len(sources) == len(windows) and self._has_room(use, sources, is_stored)
            else None
        )

    def _absorb_fold(self, use: Use, is_stored: bool) -> Sequence[Use] | None:
        ((source, window),), axes = use.value.sources, use.value.params
        shape, rows = window.shape, repeated(use.value.spec.shape, window.shape)
        if self.core is not None or not self._has_room(use, [(source, window)], is_stored):
            return None
        if self.axes:
            fits = (shape, axes) == (self.shape, self.axes) and self._allows_rows(shape, axes) and use.window == rows
        elif prod(self.shape) == use.value.spec.size:  # What is here becomes the fold's epilogue.
            fits = self._move_to(rows, use, rows)
        else:
            fits = (
                prod(self.shape) == prod(shape)
                and self._allows_rows(shape, axes)
                and self._move_to(whole(shape), use, rows)
            )
        if not fits:
            return None
        self.axes = axes
        return self._join(use, [(source, window)])

    def _absorb_core(self, use: Use, is_stored: bool) -> Sequence[Use] | None:
        value, points = use.value, whole(use.value.spec.shape)
        if self.members:
            tensors = len(self._reads) - 1 + len(value.sources) + len(self.stored)
            if (
                is_stored
                or self.core
                or self.axes
                or value.op not in self._fusing.epilogues
                or tensors > self._fusing.tensors
            ):
                return None
            if prod(self.shape) != value.spec.size or not self._move_to(points, use, points):
                return None
        self.core = value
        self._reads.discard((value, use.window))
        self.operands = [Use(self, source, window, is_operand=True) for source, window in value.sources]
        return self.operands

    def _join(self, use: Use, sources: Sequence[tuple[Value, Window]]) -> Sequence[Use]:
        self._reads.discard((use.value, use.window))
        arguments = [self.use(*each) for each in sources]
        for table in arguments[:-1] if isinstance(use.value.op, Lookup) else ():
            table.is_operand = True
        self.members.append((use, arguments))
        return arguments

    def _has_room(self, use: Use, sources: Sequence[tuple[Value, Window]], is_stored: bool) -> bool:
        if not self.members:
            return True
        reads = self._reads - {(use.value, use.window)} | {each for each in sources if not each[0].spec.is_scalar}
        costly = len({value for value, _ in reads if value in self._costly})
        tensors = len(reads) + len(self.operands) + len(self.stored) + is_stored
        return tensors <= self._fusing.tensors and costly <= _MOST_COSTLY_READS

    def _can_store(self, use: Use) -> bool:
        """Whether the loop meets each element of a value in order: one at each point, or one in each row."""
        size, rows = use.value.spec.size, folded(self.shape, self.axes)
        if use.window.covers(size):
            return not self.axes or self._allows_rows(self.shape, self.axes)
        return size == prod(rows) and use.window == repeated(rows, self.shape)

    def _allows_rows(self, shape: Shape, axes: tuple[int, ...]) -> bool:
        length = prod(shape[axis] for axis in axes)
        return length == prod(shape[axes[0] :]) and length <= self._fusing.longest_row

    def _repeats_work(self, value: Value, window: Window) -> bool:
        """Devices compute what is the same along a whole row only once for it."""
        if self._fusing.broadcasts or prod(self.shape) <= _TINY:
            return False
        is_cheap = value.op.name in CHEAP and sum(not each.value.spec.is_scalar for each in value.sources) == 1
        if is_cheap and prod(self.shape) <= _FEW_REPEATS * value.spec.size:
            return False
        long = [axis for axis, dim in enumerate(self.shape) if dim > 1]
        same = [axis for axis in long if not window.strides[axis]]
        return same not in (long[len(long) - len(same) :], [axis for axis in long if axis in self.axes])

    def _split_for(self, use: Use) -> bool:
        """Split the axes that a reshape merged, if then windows can show a value's sources.

        That may keep the loop from becoming an epilogue, so it is not done if another large read needs a kernel.
        """
        others = (value for value, _ in self._reads if value is not use.value)
        if self.axes or self.core or prod(self.shape) <= _TINY or any(each in self._costly for each in others):
            return False
        windows = [each.window for each in use.value.sources]
        points = whole(split_shape(use.window, merge_axes(windows)[0].shape))
        finer = compose(points, use.window)
        return finer is not None and all(compose(finer, each) for each in windows) and self._move_to(points, use, finer)

    def _move_to(self, points: Window, use: Use, wanted: Window) -> bool:
        """Loop over other points, of which `points` gives the present ones, if then `use` has the window `wanted`."""
        moved = {}
        for window in {each.window for each in self._uses}:
            if (composed := compose(points, window)) is None:
                return False
            moved[window] = composed
        if moved[use.window] != wanted:
            return False
        self.shape = points.shape
        self._reads = {(value, moved[window]) for value, window in self._reads}
        for each in self._uses:
            each.window = moved[each.window]
        return True
