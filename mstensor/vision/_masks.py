"""Builds an object's mask from a segmentation model's prototypes, only where its box lies."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node
from mstensor.vision._letterbox import Letterbox, input_sides
from mstensor.vision._results import Box

_USUAL_COUNT, _USUAL_STRIDE = 32, 4


class Prototypes:
    """A batch's prototypes, in NCHW or NHWC. A cell covers a whole number of the input's pixels."""

    def __init__(self, node: Node, letterboxes: Sequence[Letterbox | None]) -> None:
        _, first, _, last = node.shape
        orders = [(0, 1, 2, 3), (0, 3, 1, 2)]
        for order in orders[:: -1 if first != _USUAL_COUNT and last < first else 1]:
            _, self.count, height, width = (node.shape[axis] for axis in order)
            boxes = [each or _whole_input(width, height) for each in letterboxes]
            strides = [_stride(box, width, height) for box in boxes]
            if all(strides):
                self._node, self._order, self._boxes, self._strides = node, order, boxes, strides
                return
        raise InvalidValueError(f"expected prototypes that cover the input of {letterboxes[0]}, got {node.shape}")

    @cached_property
    def _planes(self) -> Array:
        return self._node.device.host(self._node).transpose(self._order)

    def mask(self, image: int, coefficients: Array, box: Box) -> Array:
        """True in the box where the weighted sum of the prototypes, enlarged bilinearly, is above 0."""
        planes, place, stride = self._planes[image], self._boxes[image], self._strides[image]
        mask = np.zeros((place.height, place.width), bool)
        rows, columns = pixels_in(box, place.width, place.height)
        if rows.start < rows.stop and columns.start < columns.stop:
            ys = _cells(rows, place.scaled_height / place.height, place.top, stride, planes.shape[1])
            xs = _cells(columns, place.scaled_width / place.width, place.left, stride, planes.shape[2])
            top, left = int(ys[0]), int(xs[0])
            sums = np.einsum("c,cyx->yx", coefficients, planes[:, top : int(ys[-1]) + 2, left : int(xs[-1]) + 2])
            mask[rows, columns] = _between_rows(_between_rows(sums.T, xs - left).T, ys - top) > 0
        return mask


def pixels_in(box: Box, width: int, height: int) -> tuple[slice, slice]:
    """The rows and the columns of a picture that count as inside a box."""
    x1, y1, x2, y2 = (ceil(min(max(0, at), side)) for at, side in zip(box, (width, height) * 2, strict=True))
    return slice(y1, y2), slice(x1, x2)


def _whole_input(cells_across: int, cells_down: int) -> Letterbox:
    width, height = _USUAL_STRIDE * cells_across, _USUAL_STRIDE * cells_down
    return Letterbox(width, height, 1, 0, 0, width, height)


def _stride(box: Letterbox, cells_across: int, cells_down: int) -> int:
    """The pixels in a cell's side, or 0 if no number fits."""
    width, height = input_sides(box)
    stride = round(width / cells_across)
    return stride if max(abs(stride * cells_across - width), abs(stride * cells_down - height)) <= 1 else 0


def _cells(pixels: slice, scale: float, margin: int, stride: int, count: int) -> Array:
    """Where the centres of a picture's pixels lie among the centres of the cells."""
    centres = ((np.arange(pixels.start, pixels.stop) + 0.5) * scale + margin) / stride
    return (centres - 0.5).clip(0, count - 1)


def _between_rows(rows: Array, places: Array) -> Array:
    above = places.astype(np.intp)
    blended: Array = np.diff(rows, axis=0, append=rows[-1:]).take(above, axis=0)
    blended *= (places - above).astype(np.float32)[:, None]
    blended += rows.take(above, axis=0)
    return blended
