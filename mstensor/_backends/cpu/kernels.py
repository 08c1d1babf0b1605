"""Reductions, matmul and data movement in NumPy. Each kernel writes a node's value into `out`."""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np

from mstensor._backends.cpu.blocks import BLOCK, WORK_PER_THREAD, Block, cut
from mstensor._backends.cpu.threads import share_out
from mstensor._base.dtypes import Array
from mstensor._ir.node import Node, Op
from mstensor._ops import structure
from mstensor._ops.indexing import checked_positions
from mstensor._ops.table import SUM, Reduction

_LONGEST_SERIAL_SUM = 1024
_MATMUL_SLICE = 8192


def run(node: Node, inputs: Sequence[Array], out: Array) -> None:
    """Compute a node that is not elementwise."""
    kernel = _reduce if isinstance(node.op, Reduction) else _KERNELS[node.op]
    kernel(node, inputs, out)


def copy(source: Array, out: Array) -> None:
    """`np.copyto` for equal shapes, on several threads when there is enough to do."""
    if out.size < 2 * WORK_PER_THREAD:
        np.copyto(out, source)
        return

    def work(blocks: Iterator[Block]) -> None:
        for block in blocks:
            np.copyto(out[block], source[block])

    share_out(work, cut(out.shape, 8 * BLOCK), out.size // WORK_PER_THREAD)


def _reduce(node: Node, inputs: Sequence[Array], out: Array) -> None:
    op, (x,), axes = node.op, inputs, node.params
    assert isinstance(op, Reduction)
    if op.gives_index:
        op.numpy(x, axis=axes[0], out=out, keepdims=True)
    elif x.size < 2 * WORK_PER_THREAD:
        _fold(op, x, axes, out)
    else:
        _fold_in_slabs(op, x, axes, out)


def _fold(op: Reduction, x: Array, axes: tuple[int, ...], out: Array) -> None:
    # NumPy sums pairwise only along the last axis. Elsewhere it adds row by row, and float32 stalls at 2**24.
    is_serial = out.size > 1 and prod(x.shape[axis] for axis in axes if axis < x.ndim - 1) > _LONGEST_SERIAL_SUM
    if op is SUM and out.dtype == np.float32 and is_serial:
        np.copyto(out, op.numpy(x, axis=axes, dtype=np.float64, keepdims=True))
    else:
        op.numpy(x, axis=axes, dtype=out.dtype, out=out, keepdims=True)


def _fold_in_slabs(op: Reduction, x: Array, axes: tuple[int, ...], out: Array) -> None:
    """Cut the first long axis into slabs for the threads, and fold their results if that axis is reduced."""
    axis = next(axis for axis, dim in enumerate(x.shape) if dim > 1)
    rows = max(1, x.shape[axis] * WORK_PER_THREAD // x.size)
    slabs = [(*[slice(None)] * axis, slice(start, start + rows)) for start in range(0, x.shape[axis], rows)]
    if axis in axes and len(slabs) * out.size > WORK_PER_THREAD:
        _fold(op, x, axes, out)
        return
    targets = np.empty((len(slabs), *out.shape), out.dtype) if axis in axes else [out[slab] for slab in slabs]

    def work(numbers: Iterator[int]) -> None:
        for number in numbers:
            _fold(op, x[slabs[number]], axes, targets[number])

    share_out(work, range(len(slabs)), len(slabs))
    if isinstance(targets, np.ndarray):
        _fold(op, targets, (0,), out[None])


def _window(array: Array, window: structure.Window) -> Array:
    width = array.itemsize
    strides = [stride * width for stride in window.strides]
    return np.ndarray(window.shape, array.dtype, array, window.offset * width, strides)


def _gather(node: Node, inputs: Sequence[Array], out: Array) -> None:
    source = _window(inputs[0], node.params)
    if out.ndim > 1 and out.shape[-1] <= 4 and out.size >= BLOCK:
        # NumPy's inner loop would cover just one pixel's channels.
        for channel in range(out.shape[-1]):
            np.copyto(out[..., channel], source[..., channel])
    else:
        copy(source, out)


def _assemble(node: Node, inputs: Sequence[Array], out: Array) -> None:
    if sum(part.size for part in inputs) < out.size:
        out.fill(0)
    for part, window in zip(inputs, node.params, strict=True):
        if part.size:
            copy(part, _window(out, window))


def _take(node: Node, inputs: Sequence[Array], out: Array) -> None:
    x, indices = inputs
    # The positions are checked, and NumPy's own checking mode would write through a temporary.
    np.take(x, checked_positions(indices, x.shape[node.params]), node.params, out, mode="clip")


def _untake(node: Node, inputs: Sequence[Array], out: Array) -> None:
    slices, indices = inputs
    positions = checked_positions(indices, out.shape[node.params])
    totals = np.empty(out.shape) if positions.size > _LONGEST_SERIAL_SUM else out
    totals.fill(0)
    np.add.at(totals.swapaxes(0, node.params), positions, slices.swapaxes(0, node.params).astype(totals.dtype))
    np.copyto(out, totals)


def _matmul(_: Node, inputs: Sequence[Array], out: Array) -> None:
    a, b = inputs
    if out.dtype != np.float32 or a.shape[2] <= _MATMUL_SLICE:
        np.matmul(a, b, out=out)
        return
    # For thin matrices BLAS keeps one running sum, which drifts.
    total = np.zeros(out.shape)
    for start in range(0, a.shape[2], _MATMUL_SLICE):
        total += np.matmul(a[:, :, start : start + _MATMUL_SLICE], b[:, start : start + _MATMUL_SLICE], out=out)
    np.copyto(out, total)


_KERNELS: dict[Op, Callable[[Node, Sequence[Array], Array], None]] = {
    structure.GATHER: _gather,
    structure.ASSEMBLE: _assemble,
    structure.TAKE: _take,
    structure.UNTAKE: _untake,
    structure.MATMUL: _matmul,
}
