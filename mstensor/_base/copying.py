"""Large copies, shared out among threads."""

from collections.abc import Iterator
from itertools import product
from typing import TypeAlias

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape
from mstensor._base.workers import WORK_PER_THREAD, share_out

Block: TypeAlias = tuple[slice, ...]


def copy(source: Array, out: Array) -> None:
    """`np.copyto` for equal shapes, on several threads when there is enough to do."""
    if out.size < 2 * WORK_PER_THREAD:
        np.copyto(out, source)
        return

    def work(blocks: Iterator[Block]) -> None:
        for block in blocks:
            np.copyto(out[block], source[block])

    share_out(work, cut(out.shape, block_shape(out.shape, WORK_PER_THREAD)), out.size // WORK_PER_THREAD)


def block_shape(shape: Shape, size: int) -> Shape:
    """The shape of the largest contiguous block of at most `size` elements."""
    dims = []
    for dim in reversed(shape):
        dims.append(max(1, min(dim, size)))
        size //= dim
    return tuple(reversed(dims))


def cut(shape: Shape, block: Shape) -> list[Block]:
    """Indices of the blocks that cover `shape`, in row-major order."""
    starts = (range(0, dim, step) for dim, step in zip(shape, block, strict=True))
    return list(product(*([slice(start, start + each.step) for start in each] for each in starts)))
