"""Reductions of one block in NumPy, and the blocks that suit them."""

from math import prod

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape
from mstensor._ir.op import Reduction
from mstensor._ops.reductions import LONGEST_SERIAL_SUM, SUM

# A block folds at least this many elements into each partial result, so that those stay small.
_FEWEST_FOLDED = 64


def fold(op: Reduction, axes: tuple[int, ...], x: Array, out: Array) -> None:
    """Fold a contiguous array into `out`, which has length 1 on `axes`."""
    if op.gives_index:
        op.numpy(x, axes[0], out, keepdims=True)
    elif x.size > LONGEST_SERIAL_SUM and op is SUM and out.dtype == np.float32 and _is_serial(x.shape, axes):
        np.copyto(out, op.numpy(x, axes, np.float64, None, True))
    else:
        op.numpy(x, axes, out.dtype, out, True)


def _is_serial(shape: Shape, axes: tuple[int, ...]) -> bool:
    """NumPy sums pairwise only along the last axes. Elsewhere it adds row by row, and float32 stalls at 2**24."""
    last_kept = max((axis for axis, dim in enumerate(shape) if dim > 1 and axis not in axes), default=0)
    return prod(shape[axis] for axis in axes if axis < last_kept) > LONGEST_SERIAL_SUM


def block_to_fold(shape: Shape, axes: tuple[int, ...], size: int, keeps_rows_whole: bool) -> Shape:
    """A block of about `size` elements. It depends on nothing that is fused in, and so nor does the order of a sum."""
    dims = list(shape)
    for axis in reversed(range(len(shape))):
        if axis not in axes:
            outside = prod(shape[each] for each in axes if each < axis)
            dims[axis] = min(
                shape[axis], max(1, size // (outside if keeps_rows_whole else min(outside, _FEWEST_FOLDED)))
            )
        elif not keeps_rows_whole:
            dims[axis] = min(shape[axis], max(1, size))
        size //= dims[axis]
    return tuple(dims)
