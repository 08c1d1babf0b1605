"""A detector's output as a table of boxes, of which only the promising ones are ever read whole.

Every head starts a box with four coordinates and a score, and ends it with its extras: keypoints, or a mask's
coefficients. The fields in between are folded to their highest. So one reading serves to try every head.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array
from mstensor._base.stats import counters
from mstensor._ir.node import Node, leaf

FIRST_SCORE = 4
_SAMPLES = 64


class Rows(NamedTuple):
    """Some of a batch's boxes, in their order."""

    numbers: Array  # Through the whole batch.
    coordinates: Array
    first: Array  # The first score.
    best: Array  # The highest of the folded fields, or NaN if one is.
    best_at: Array
    extras: Array
    lowest: float  # Of all the folded fields.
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
        peaks = self._on_device("peaks", _peaks, range(FIRST_SCORE, FIRST_SCORE + scores))
        is_taken = peaks > threshold
        # From the middle of each stretch, since hand-made and sorted outputs have their objects first.
        step = -(-peaks.size // _SAMPLES)
        is_taken[step // 2 :: step] = True
        numbers = is_taken.nonzero()[0]
        folded = self._on_device("folded", _folded, range(FIRST_SCORE + 1, self.width), numbers)
        return Rows(
            numbers,
            folded[:, :FIRST_SCORE],
            folded[:, FIRST_SCORE],
            folded[:, -3],
            folded[:, -2],
            folded[:, FIRST_SCORE + 1 : -3],
            float(np.fmin.reduce(folded[:, -1])),
            numbers.searchsorted(np.arange(step // 2, peaks.size, step)),
        )

    def _on_device(self, kernel: str, on_host: Callable[..., Array], *arguments: Any) -> Array:
        output = self._output
        if output.device is not CPU:
            from mstensor._backends.gpu.kernels import scoring
            from mstensor._backends.gpu.shader import BeyondAdapterError

            try:
                result: Array = getattr(scoring, kernel)(output.device, output, self.in_columns, *arguments)
                return result
            except BeyondAdapterError:
                counters.host_fallbacks += 1
                self._output = output = leaf(output.device.host(output), output.shape, output.dtype, CPU)
        return on_host(output.data.transpose(0, 2, 1) if self.in_columns else output.data, *arguments)


def _peaks(table: Array, span: range) -> Array:
    peaks = table[:, :, span.start] if len(span) == 1 else table[:, :, span.start : span.stop].max(axis=2)
    return peaks.astype(np.float32).reshape(-1)  # Copied, a strided field compares faster.


def _folded(table: Array, span: range, numbers: Array) -> Array:
    if table.flags.c_contiguous:
        rows = table.reshape(-1, table.shape[2]).take(numbers, axis=0).astype(np.float32, copy=False)
    else:
        rows = table[np.divmod(numbers, table.shape[1])].astype(np.float32, copy=False)
    out = np.empty((len(rows), table.shape[2] - len(span) + 3), np.float32)
    out[:, : span.start], out[:, span.start : -3] = rows[:, : span.start], rows[:, span.stop :]
    if span:
        scores = rows[:, span.start : span.stop]
        out[:, -2] = places = scores.argmax(axis=1)
        out[:, -3], out[:, -1] = scores[np.arange(len(rows)), places], np.fmin.reduce(scores, axis=None)
    else:
        out[:, -3:] = -np.inf, 0, np.inf
    return out
