"""Where each position of a resized axis takes its value from. Both devices resize by these numbers."""

from math import ceil
from typing import NamedTuple

import numpy as np

from mstensor._base.dtypes import Array


class ResizedAxis(NamedTuple):
    """`length` pixels become `scaled`. Of those, `kept` are taken after `skipped`, and put after `margin`."""

    length: int
    scaled: int
    skipped: int
    kept: int
    margin: int = 0

    @property
    def step(self) -> float:
        return self.length / self.scaled


class Taps(NamedTuple):
    """For each kept position, its first source pixel, and a row of weights for that one and those after it."""

    first: Array
    weights: Array

    @property
    def positions(self) -> Array:
        return self.first[:, None] + np.arange(self.weights.shape[1])


class Filter(NamedTuple):
    """With antialiasing this is Pillow's resize, and without it OpenCV's. Both have half-pixel centres."""

    is_cubic: bool = False
    antialiases: bool = False

    def reach(self, axis: ResizedAxis) -> float:
        """How far from its centre a position reads, in source pixels."""
        return (2 if self.is_cubic else 1) * self._widening(axis)

    def taps(self, axis: ResizedAxis) -> Taps:
        """The weights of each row sum to 1, and none lies outside the source."""
        centres = (np.arange(axis.skipped, axis.skipped + axis.kept)[:, None] + 0.5) * axis.step
        reach = self.reach(axis)
        wanted = np.floor(centres - reach + 0.5).astype(np.intp) + np.arange(ceil(2 * reach))
        weights = self._weight(np.abs(wanted + 0.5 - centres) / self._widening(axis))
        nearest = wanted.clip(0, axis.length - 1)
        if self.antialiases:  # Pillow leaves out what lies beyond an edge, where OpenCV repeats the edge.
            weights *= nearest == wanted
        weights /= weights.sum(axis=1, keepdims=True)
        width = min(wanted.shape[1], axis.length)
        first = np.minimum(nearest[:, 0], axis.length - width)
        cells = nearest + (np.arange(axis.kept) * width - first)[:, None]
        folded = np.bincount(cells.ravel(), weights.ravel(), axis.kept * width)
        return Taps(first, folded.reshape(axis.kept, width).astype(np.float32))

    def _widening(self, axis: ResizedAxis) -> float:
        return max(1.0, axis.step) if self.antialiases else 1.0

    def _weight(self, distance: Array) -> Array:
        a = -0.5 if self.antialiases else -0.75  # The free parameter of Keys' cubic.
        near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
        far = a * (distance - 1) * np.minimum(distance - 2, 0) ** 2
        weight: Array = np.where(distance < 1, near, far) if self.is_cubic else np.maximum(1 - distance, 0)
        return weight


BILINEAR = Filter()


def goes_down_first(across: ResizedAxis, down: ResizedAxis) -> bool:
    """Pillow 13's order of passes. It shows in the result, as a cubic's overshoot is clipped between them."""
    return down.length - down.scaled > max(0, 2 * (across.length - across.scaled))
