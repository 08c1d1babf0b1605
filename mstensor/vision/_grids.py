"""The grids on which YOLO heads predict. A grid has a cell for each `stride` by `stride` pixels of the input."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor.vision._letterbox import Letterbox, input_sides

ANCHORS = 3  # v5 has this many boxes for each cell, where v8 and YOLOX have one.
_STRIDES = (8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32)
# For each cell of its coarsest grid, a head of three grids has 1 + 4 + 16 cells, and one of four has 85.
_CELLS = (21, 85)


def is_grid(boxes: int, anchors: int = 1) -> bool:
    """Whether some input's grids have this many boxes."""
    return any(boxes % (cells * anchors) == 0 for cells in _CELLS)


def is_anchor_free(boxes: int, letterboxes: Sequence[Letterbox] | None) -> bool:
    """Whether there is one box for each cell."""
    if letterboxes:
        return _cells(*input_sides(letterboxes[0]), boxes) is not None
    return is_grid(boxes) and not is_grid(boxes, ANCHORS)


def offsets_to_pixels(offsets: Array, numbers: Array, boxes: int, letterboxes: Sequence[Letterbox] | None) -> Array:
    """cx, cy, w, h from YOLOX's offsets within a cell and logarithms of a size. `numbers` count through the batch."""
    if not letterboxes:
        raise InvalidValueError(
            "expected the letterbox that preprocess gave, got None: YOLOX's boxes depend on the input's size"
        )
    width, height = input_sides(letterboxes[0])
    if (cells := _cells(width, height, boxes)) is None:
        raise InvalidValueError(
            f"expected a YOLOX output with a box for each cell of an input of {width} by {height}, got {boxes} boxes"
        )
    chosen = cells[numbers % boxes]
    pixels: Array = np.hstack([offsets[:, :2] + chosen[:, :2], np.exp(offsets[:, 2:])]) * chosen[:, 2:]
    return pixels


@lru_cache(16)
def _cells(width: int, height: int, boxes: int) -> Array | None:
    """The column, the row and the stride of each box, or None if no usual grids have that many."""
    for strides in _STRIDES:
        # A letterbox that was made by hand knows the input's sides only to within a pixel.
        grids = [(-((1 - height) // stride), -((1 - width) // stride), stride) for stride in strides]
        if sum(rows * columns for rows, columns, _ in grids) == boxes:
            cells = [(x, y, stride) for rows, columns, stride in grids for y in range(rows) for x in range(columns)]
            return np.array(cells, np.float32)
    return None
