"""Runs a fused program block by block, so that its intermediate results never leave the cache."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from types import EllipsisType

import numpy as np

from mstensor._backends.cpu.threads import share_out
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.shapes import Shape
from mstensor._ir.device import Program

BLOCK = 1 << 16
# Waking a thread costs about as much as this many elementwise steps.
WORK_PER_THREAD = 1 << 19

Block = tuple[int | slice | EllipsisType, ...]


def run_blocks(program: Program, inputs: Sequence[Array], out: Array) -> None:
    """Write the program's result over broadcast `inputs` into `out`."""
    if all(each.ndim == 0 or each.size == out.size for each in inputs):
        out = out.reshape(-1)
        inputs = [each.reshape(-1) if each.ndim else each for each in inputs]
    else:
        inputs = [np.broadcast_to(each, out.shape) if each.ndim else each for each in inputs]
    registers, register_types = _allocate_registers(program, len(inputs))
    steps = [(step.op.numpy, step.args) for step in program]
    # A lone step has nothing to keep in cache, so its blocks need only be enough to share out.
    block_size = BLOCK * 8 if len(program) == 1 and isinstance(steps[0][0], np.ufunc) else BLOCK

    def work(blocks: Iterator[Block]) -> None:
        scratch = [np.empty(min(block_size, out.size), NUMPY_TYPES[dtype]) for dtype in register_types]
        shape, targets = None, []
        for block in blocks:
            result = out[block]
            if result.shape != shape:
                shape = result.shape
                targets = [scratch[register][: result.size].reshape(shape) for register in registers]
            slots = [each[block] if each.ndim else each for each in inputs]
            for (function, args), target in zip(steps, [*targets, result], strict=True):
                function(*[slots[arg] for arg in args], out=target)
                slots.append(target)

    share_out(work, cut(out.shape, block_size), out.size * len(program) // WORK_PER_THREAD)


def cut(shape: Shape, block_size: int) -> list[Block]:
    """Indices of contiguous blocks of at most `block_size` elements that cover `shape`."""
    if prod(shape) <= block_size:
        return [(...,)]
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= block_size)
    rows = block_size // prod(shape[axis + 1 :])
    cuts = [slice(start, start + rows) for start in range(0, shape[axis], rows)]
    return list(product(*map(range, shape[:axis]), cuts))


@lru_cache(256)
def _allocate_registers(program: Program, inputs: int) -> tuple[list[int], list[DataType]]:
    """The scratch register of each step but the last, and each register's type. Fewer stay hotter."""
    last_use = {arg: at for at, step in enumerate(program) for arg in step.args}
    registers: list[int] = []
    types: list[DataType] = []
    free: list[int] = []
    for at, step in enumerate(program[:-1]):
        dying = [registers[arg - inputs] for arg in set(step.args) if arg >= inputs and last_use[arg] == at]
        # Only a ufunc is sure to allow writing over its own input.
        usable = free + dying if isinstance(step.op.numpy, np.ufunc) else free
        register = next((each for each in reversed(usable) if types[each] is step.dtype), len(types))
        if register == len(types):
            types.append(step.dtype)
        registers.append(register)
        free = [each for each in free + dying if each != register]
    return registers, types
