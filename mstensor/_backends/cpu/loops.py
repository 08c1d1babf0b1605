"""Runs a loop in NumPy, block by block, so that its intermediate results never leave the cache.

Each value keeps length 1 on the axes along which it repeats, and NumPy broadcasts it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.cpu.folds import block_to_fold, fold
from mstensor._backends.cpu.memory import allocator, host_empty, no_room, results_of
from mstensor._backends.cpu.reads import Viewer, unrepeated, viewer
from mstensor._base.copying import Block, block_shape, copy, cut
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array
from mstensor._base.quiet import quiet_binary, quiet_context, quietly
from mstensor._base.shapes import Shape, broadcast
from mstensor._base.workers import WORK_PER_THREAD, share_out
from mstensor._ir.op import Reduction
from mstensor._ir.task import Kernel, Loop, Read, picker
from mstensor._ir.window import folded, merge_axes, repeated
from mstensor._ops.table import CONVERT

BLOCK = 1 << 16
_ALL = slice(None)


def prepare(loop: Loop) -> Kernel:
    """The kernel of any loop but one that goes on from its fold."""
    if loop.is_copy:
        return _copier(loop)
    if loop.size <= BLOCK:
        return _lone_ufunc(loop) or _in_one_block(loop)
    if not loop.axes:
        windows = merge_axes([each.window for each in loop.reads])
        reads = tuple(Read(each.spec, window) for each, window in zip(loop.reads, windows, strict=True))
        loop = loop._replace(shape=windows[0].shape, reads=reads)
    return _InBlocks(loop).run


def _copier(loop: Loop) -> Kernel:
    spec, shape = loop.writes[0].spec, loop.shape
    view, allocate = viewer(loop.reads[0]), allocator(spec)
    if loop.size <= BLOCK and spec.shape == shape:
        return lambda array: view(array).copy()

    def run(array: Array) -> Array:
        result = allocate()
        source, out = view(array), result.reshape(shape)
        if len(shape) > 1 and shape[-1] <= 4 and loop.size > BLOCK:
            # NumPy's inner loop would cover just one pixel's channels.
            for channel in range(shape[-1]):
                np.copyto(out[..., channel], source[..., channel])
        else:
            copy(source, out)
        return result

    return run


def _broadcasts_as_it_is(read: Read, shape: Shape) -> bool:
    own = read.spec.shape
    fits = len(own) <= len(shape) and all(dim in (1, full) for dim, full in zip(own[::-1], shape[::-1], strict=False))
    return fits and read.window == repeated(own, shape)


def _lone_ufunc(loop: Loop) -> Kernel | None:
    """The commonest kernel, in which passing `out` would cost as much as the work.

    The ufunc may follow casts of its operands that NumPy would make too, and come before one that narrows its result.
    """
    count, (write, *others), steps = len(loop.reads), loop.writes, list(loop.program)
    shapes, places = [each.spec.shape for each in loop.reads], list(range(count))
    if others or not (loop.shape and all(_broadcasts_as_it_is(each, loop.shape) for each in loop.reads)):
        return None
    if not write.spec.shape == loop.shape == broadcast(shapes) or write.value != count + len(steps) - 1:
        return None
    is_narrowed = len(steps) > 1 and steps[-1] == (CONVERT, write.spec.dtype, (write.value - 1,))
    *casts, (op, dtype, args) = steps[:-1] if is_narrowed else steps
    if type(ufunc := op.numpy) is not np.ufunc or ufunc.nin != count or KINDS[dtype] != KINDS[write.spec.dtype]:
        return None
    try:
        *promoted, result = ufunc.resolve_dtypes((*(NUMPY_TYPES[each.spec.dtype] for each in loop.reads), None))
    except TypeError:  # Only the casts make the operands fit.
        return None
    for value, (cast, target, (read, *_)) in enumerate(casts, count):
        if cast is not CONVERT or read >= count or promoted[read] != NUMPY_TYPES[target]:
            return None
        places[read] = value
    if args != tuple(places) or result != NUMPY_TYPES[dtype]:
        return None
    if loop.donated and (donor := loop.donated[0]) is not None and shapes[donor] == loop.shape:
        return lambda *data: quiet_context().run(ufunc, *data, data[donor])
    if is_narrowed:
        narrow = NUMPY_TYPES[write.spec.dtype]
        return partial(quietly, lambda *data: ufunc(*data).astype(narrow))
    return quiet_binary(ufunc) if count == 2 else lambda a: quiet_context().run(ufunc, a)


def _shapes(loop: Loop) -> list[Shape]:
    """The shape of each value. What is written or folded has all its elements."""
    shapes, rows = list(map(unrepeated, loop.reads)), folded(loop.shape, loop.axes)
    written = {each.value: loop.shape if each.spec.size == loop.size else rows for each in loop.writes}
    for at, (op, _, args) in enumerate(loop.program, len(shapes)):
        natural = (
            rows if isinstance(op, Reduction) else tuple(map(max, zip(*(shapes[arg] for arg in args), strict=True)))
        )
        shapes.append(written.get(at, natural))
    return shapes


def _functions(loop: Loop, block: Shape) -> list[Callable[..., Any]]:
    """Each step as `function(*arguments, out=out)`, within a block of the given shape."""

    def folding(op: Reduction, x: Array, out: Array) -> None:
        fold(op, loop.axes, np.ascontiguousarray(x if x.shape == block else np.broadcast_to(x, block)), out)

    return [partial(folding, op) if isinstance(op, Reduction) else op.numpy for op, _, _ in loop.program]


def _is_scattered(loop: Loop, read: Read) -> bool:
    """Whether a read must be copied for an exact result: NumPy has other code, and other roundings, for strides."""
    return loop.exact and read.window.strides != repeated(unrepeated(read), loop.shape).strides


def _in_one_block(loop: Loop) -> Kernel:
    shapes, count = _shapes(loop), len(loop.reads)

    def fetcher(read: Read) -> Viewer:
        view = viewer(read, unrepeated(read))
        return (lambda array: view(array).copy()) if _is_scattered(loop, read) else view

    views = [(at, fetcher(read)) for at, read in enumerate(loop.reads) if not _broadcasts_as_it_is(read, loop.shape)]
    steps = [
        (function, picker(step.args), shape, NUMPY_TYPES[step.dtype])
        for function, step, shape in zip(_functions(loop, loop.shape), loop.program, shapes[count:], strict=True)
    ]
    results = [(each.value, each.spec.shape) for each in loop.writes]
    only, shape = results[0] if len(results) == 1 else (None, ())

    def compute(slots: list[Array]) -> Array | list[Array]:
        for at, view in views:
            slots[at] = view(slots[at])
        for function, pick, dims, dtype in steps:
            out = np.empty(dims, dtype)
            function(*pick(slots), out=out)
            slots.append(out)
        if only is None:
            return [slots[at].reshape(dims) for at, dims in results]
        return slots[only] if slots[only].shape == shape else slots[only].reshape(shape)

    return lambda *data: quiet_context().run(compute, list(data))


class _InBlocks:
    """Where blocks cut a row, each gives a partial result, and those are folded in turn."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self._shapes, count = loop, _shapes(loop), len(loop.reads)
        last = loop.program[-1].op
        if loop.axes and not loop.is_rowwise:
            assert isinstance(last, Reduction)
            self._block = block_to_fold(loop.shape, loop.axes, 4 * BLOCK, last.gives_index)
        else:
            # A lone step has nothing to keep in cache, so its blocks need only be enough to share out.
            is_lone = len(loop.program) == 1 and isinstance(last.numpy, np.ufunc)
            self._block = block_shape(loop.shape, BLOCK * 8 if is_lone else BLOCK)
        pieces = zip(loop.shape, self._block, strict=True)
        self._partials = tuple(-(-dim // step) if axis in loop.axes else dim for axis, (dim, step) in enumerate(pieces))
        self._cuts_rows = self._partials != folded(loop.shape, loop.axes)
        self._views = [viewer(each, unrepeated(each)) for each in loop.reads]
        self._scattered = [at for at, each in enumerate(loop.reads) if _is_scattered(loop, each)]
        self._results, self._late = results_of(loop), _written_late(loop)
        self._picks = [picker(step.args) for step in loop.program]
        self._registers = _registers(loop, self._shapes[count:], self._late)

    def run(self, *data: Array) -> Array | list[Array]:
        loop = self._loop
        try:
            results = self._results(data)
            outs = [result.reshape(self._shapes[each.value]) for result, each in zip(results, loop.writes, strict=True)]
            targets = [host_empty(self._partials, outs[0].dtype)] if self._cuts_rows else outs
            inputs = [view(array) for view, array in zip(self._views, data, strict=True)]
            threads = loop.size * len(loop.program) // WORK_PER_THREAD
            share_out(partial(self._work, inputs, targets), cut(loop.shape, self._block), threads)
            if self._cuts_rows:
                quietly(fold, loop.program[-1].op, loop.axes, targets[0], outs[0])
        except MemoryError as error:
            raise no_room(loop.writes[0].spec) from error
        return results if len(results) > 1 else results[0]

    def _work(self, inputs: Sequence[Array], outs: Sequence[Array], blocks: Iterator[Block]) -> None:
        loop, count = self._loop, len(inputs)
        memory: dict[int, Array] = {}
        for_shape: dict[Shape, tuple[list[Callable[..., Any]], list[Any]]] = {}
        varying = [at for at, each in enumerate(inputs) if each.size > 1]
        for block in blocks:
            shape = tuple([min(part.stop, dim) - part.start for part, dim in zip(block, loop.shape, strict=True)])
            if shape not in for_shape:
                for_shape[shape] = _functions(loop, shape), self._scratch(shape, memory)
            functions, targets = for_shape[shape]
            slots = list(inputs)
            for at in varying:
                slots[at] = _part(inputs[at], block, loop.shape)
            for at in self._scattered:
                slots[at] = np.ascontiguousarray(slots[at])
            late = []
            for write, out in zip(loop.writes, outs, strict=True):
                part = out[self._piece(block)] if self._cuts_rows else _part(out, block, loop.shape)
                if write.value in self._late:
                    late.append((part, write.value))
                else:
                    targets[write.value - count] = part
            for function, pick, target in zip(functions, self._picks, targets, strict=True):
                function(*pick(slots), out=target)
                slots.append(target)
            for part, value in late:
                np.copyto(part, slots[value])

    def _piece(self, block: Block) -> Block:
        """Where a block's partial result goes."""
        return tuple(
            slice(part.start // step, part.stop // step) if axis in self._loop.axes else part
            for axis, (part, step) in enumerate(zip(block, self._block, strict=True))
        )

    def _scratch(self, block: Shape, memory: dict[int, Array]) -> list[Array | None]:
        targets: list[Array | None] = []
        shapes = self._shapes[len(self._loop.reads) :]
        for register, step, shape in zip(self._registers, self._loop.program, shapes, strict=True):
            if register is None:
                targets.append(None)
                continue
            if register not in memory:
                memory[register] = np.empty(prod(map(min, shape, self._block)), NUMPY_TYPES[step.dtype])
            dims = tuple(map(min, shape, block))
            targets.append(memory[register][: prod(dims)].reshape(dims))
        return targets


def _part(array: Array, block: Block, shape: Shape) -> Array:
    if array.shape == shape:
        return array[block]
    return array[tuple([_ALL if dim == 1 else part for part, dim in zip(block, array.shape, strict=True)])]


def _written_late(loop: Loop) -> set[int]:
    """The values that must not go straight into a donated read's memory, because a step has yet to read that."""
    count, late = len(loop.reads), set()
    for (_, value), donor in zip(loop.writes, loop.donated, strict=False):
        is_ufunc = isinstance(loop.program[value - count].op.numpy, np.ufunc)
        if any(donor in step.args for step in loop.program[value - count + is_ufunc :]):
            late.add(value)
    return late


def _registers(loop: Loop, shapes: Sequence[Shape], late: set[int]) -> list[int | None]:
    """The scratch register of each step that is not written at once. Fewer stay hotter."""
    count, written = len(loop.reads), {each.value for each in loop.writes} - late
    last_use = {arg: at for at, step in enumerate(loop.program) for arg in step.args} | dict.fromkeys(late, -1)
    registers: list[int | None] = []
    kinds: list[object] = []
    free: list[int] = []
    for at, (step, shape) in enumerate(zip(loop.program, shapes, strict=True)):
        ending = [registers[arg - count] for arg in set(step.args) if arg >= count and last_use[arg] == at]
        dying, kind = [each for each in ending if each is not None], (step.dtype, shape)
        # Only a ufunc is sure to allow writing over its own input.
        usable = free + dying if isinstance(step.op.numpy, np.ufunc) else free
        register = None
        if at + count not in written:
            register = next((each for each in reversed(usable) if kinds[each] == kind), len(kinds))
            kinds += [kind] * (register == len(kinds))
        registers.append(register)
        free = [each for each in free + dying if each != register]
    return registers
