"""A detector's output as a table of boxes, of which only the promising rows ever reach the host.

Every YOLO head starts a box with four coordinates, goes on with scores, and ends it with its extras: keypoints, or a
mask's coefficients. So one reading serves to try every head.
"""

from typing import NamedTuple

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array
from mstensor._functions.creation import tensor
from mstensor._functions.manipulation import take
from mstensor._ir.mode import mode
from mstensor._ir.node import Node
from mstensor._tensor.tensor import Tensor

FIRST_SCORE = 4
_SAMPLES = 64


class Rows(NamedTuple):
    """Some of a batch's boxes, in their order."""

    numbers: Array  # Through the whole batch.
    coordinates: Array
    scores: Array  # Every field between the coordinates and the extras.
    extras: Array
    first: Array  # The first score.
    best: Array  # The highest of the other scores, or NaN if one is.
    best_at: Array
    samples: Array  # The places of a few boxes that were taken whatever their scores, to show the background.


class Table:
    """An output of three dimensions, with a column for each box or else a row. Its last fields are `extras`."""

    def __init__(self, output: Node, in_columns: bool, extras: int) -> None:
        self._output = output
        self.shape, self.in_columns = output.shape, in_columns
        self.boxes, fields = output.shape[:0:-1] if in_columns else output.shape[1:]
        self.width = fields - extras

    def rows_above(self, threshold: float, scores: int) -> Rows:
        """The boxes with more than `threshold` in one of their first `scores` scores, and the samples."""
        is_taken = self._peaks(slice(FIRST_SCORE, FIRST_SCORE + scores)) > threshold
        # From the middle of each stretch, since hand-made and sorted outputs have their objects first.
        step = -(-is_taken.size // _SAMPLES)
        is_taken[step // 2 :: step] = True
        numbers = is_taken.nonzero()[0]
        rows = self._rows(numbers).astype(np.float32, copy=False)
        others = rows[:, FIRST_SCORE + 1 : self.width]
        best_at = others.argmax(axis=1) if others.size else np.zeros(len(rows), np.intp)
        return Rows(
            numbers,
            rows[:, :FIRST_SCORE],
            rows[:, FIRST_SCORE : self.width],
            rows[:, self.width :],
            rows[:, FIRST_SCORE].copy(),
            others[np.arange(len(rows)), best_at] if others.size else np.full(len(rows), -np.inf, np.float32),
            best_at,
            numbers.searchsorted(np.arange(step // 2, is_taken.size, step)),
        )

    def _peaks(self, fields: slice) -> Array:
        """The highest of these fields for each box."""
        if self._output.device is CPU:
            chosen = self._host_table()[:, :, fields]
            peaks = chosen if chosen.shape[2] == 1 else chosen.max(axis=2)
        else:
            output, axis = Tensor(self._output), 1 if self.in_columns else 2
            with mode.set(lazy=True, recording=False):  # One kernel then reads the fields where they lie.
                graph = (output[:, fields] if self.in_columns else output[:, :, fields]).max(axis=axis)
            peaks = graph.evaluate().numpy()
        return peaks.astype(np.float32).reshape(-1)  # Copied, a strided field compares faster.

    def _rows(self, numbers: Array) -> Array:
        if self._output.device is CPU:
            table = self._host_table()
            if table.flags.c_contiguous:
                return table.reshape(-1, table.shape[2]).take(numbers, axis=0)
            return table[np.divmod(numbers, self.boxes)]
        output = Tensor(self._output)
        if not self.in_columns:
            return _taken(output.reshape((-1, self.shape[2])), numbers, 0)
        images, boxes = np.divmod(numbers, self.boxes)
        return np.hstack([_taken(output[at], boxes[images == at], 1) for at in np.unique(images).tolist()]).T

    def _host_table(self) -> Array:
        array: Array = self._output.data
        return array.transpose(0, 2, 1) if self.in_columns else array


def _taken(table: Tensor, indices: Array, axis: int) -> Array:
    """Some rows or columns, on the host. Rounded up to a power of two, their count has few values, and so few plans."""
    padded = np.resize(indices, 1 << (len(indices) - 1).bit_length()).astype(np.int32)
    taken: Array = take(table, tensor(padded, device=table.device), axis=axis).evaluate().numpy()
    return taken.take(np.arange(len(indices)), axis)
