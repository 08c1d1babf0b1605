"""Runs a primitive's NumPy form."""

import numpy as np

from mstensor._backends.cpu.memory import allocator, no_room
from mstensor._backends.cpu.reads import Viewer, viewer
from mstensor._base.dtypes import Array
from mstensor._base.quiet import quiet_context
from mstensor._ir.task import Call, Kernel, Read
from mstensor._ops.matmul import MATMUL
from mstensor._ops.putting import PUT


def prepare(call: Call) -> Kernel:
    """The kernel of a call without an epilogue."""
    if call.donated:
        return _put_in_place(call)
    function, params, allocate = call.op.numpy, call.params, allocator(call.result)
    views = [
        (at, _operand(call, read))
        for at, read in enumerate(call.reads)
        if not (read.is_whole and read.spec.shape == read.window.shape)
    ]

    def run(*data: Array) -> Array:
        try:
            operands = list(data)
            for at, view in views:
                operands[at] = view(operands[at])
            out = allocate()
            quiet_context().run(function, params, out, *operands)
        except MemoryError as error:
            raise no_room(call.result) from error
        return out

    return run


def _put_in_place(call: Call) -> Kernel:
    place, shape, view = call.params, call.result.shape, viewer(call.reads[1])

    def run(x: Array, values: Array, *where: Array) -> Array:
        PUT.numpy(place, x, x, view(values), *where)
        return x if x.shape == shape else x.reshape(shape)

    return run


def _operand(call: Call, read: Read) -> Viewer:
    if not read.spec.size:
        return lambda array: array.reshape(read.window.shape)
    view = viewer(read)
    if call.op is MATMUL and not _suits_blas(read, call.exact):
        stack = [dim if stride else 1 for dim, stride in zip(*read.window[:2], strict=True)][:-2]
        once = viewer(read, (*stack, *read.window.shape[-2:]))
        return lambda array: np.broadcast_to(np.ascontiguousarray(once(array)), read.window.shape)
    return view


def _suits_blas(read: Read, exact: bool) -> bool:
    """BLAS reads rows or columns in place. But it sums in another order for another layout."""
    (rows, columns), (down, across) = read.window.shape[-2:], read.window.strides[-2:]
    if exact:
        return (columns == 1 or across == 1) and (rows == 1 or down == columns)
    by_rows = (columns == 1 or across == 1) and (rows == 1 or down >= columns)
    return by_rows or ((rows == 1 or down == 1) and (columns == 1 or across >= rows))
