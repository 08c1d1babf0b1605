"""Pooling, as a fold over the taps of overlapping windows."""

from collections.abc import Callable
from math import inf

import numpy as np

from mstensor._backends.cpu.memory import allocator
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, Array
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window
from mstensor._ops.pooling import MAX_POOL
from mstensor._ops.reductions import MAX, SUM
from mstensor._ops.sliding import is_mostly_padding


def can_run(call: Call) -> bool:
    is_sparse = is_mostly_padding(call.params, call.reads[0].window.shape[2:], call.result.shape[2:])
    return not is_sparse and any(slide.taps > 1 for slide in call.params)


def prepare(call: Call, prepare_loop: Callable[[Loop], Kernel]) -> Kernel:
    (down, across), result, pictures = call.params, call.result, call.reads[0].window.shape
    (batch, channels, height, width), (top, left) = pictures, (down.padding, across.padding)
    rows, columns = max(down.reach(result.shape[2]), top + height), max(across.reach(result.shape[3]), left + width)
    padded = spec_of((batch, channels, rows, columns), result.dtype, result.device)
    shape = batch * channels, *result.shape[2:], down.taps, across.taps
    strides = rows * columns, columns * down.stride, across.stride, columns * down.dilation, across.dilation
    fold = Step(MAX if call.op is MAX_POOL else SUM, result.dtype, (0,))
    pool = prepare_loop(
        Loop(shape, (3, 4), (Read(padded, Window(shape, strides)),), (fold,), (Write(result, 1),), False)
    )
    if padded.shape == pictures:
        return pool
    lowest = -inf if KINDS[result.dtype] == "f" else np.iinfo(NUMPY_TYPES[result.dtype]).min
    allocate, neutral = allocator(padded), lowest if call.op is MAX_POOL else 0

    def run(x: Array) -> object:
        memory = allocate()
        memory[:, :, :top] = memory[:, :, top + height :] = neutral
        memory[..., :left] = memory[..., left + width :] = neutral
        memory[:, :, top : top + height, left : left + width] = x.reshape(pictures)
        return pool(memory)

    return run
