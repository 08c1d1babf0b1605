"""A value as text."""

from math import prod

import numpy as np

from mstensor._base.data_type import TYPE_ROWS
from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape, contiguous_strides
from mstensor._engine.evaluation import values
from mstensor._ir.node import Node
from mstensor._ir.window import Window
from mstensor._ops.movement import gather

_MOST_SHOWN = 1000


def format_node(node: Node) -> str:
    """`Tensor(shape=..., dtype=..., value=` and the rows, of which a large tensor shows only the edges."""
    head = f"Tensor(shape={list(node.shape)}, dtype={TYPE_ROWS[node.dtype].label}, value="
    if node.data is None:
        return head + "<unevaluated>)"
    if node.size == 0:
        return head + "\n[])"
    shown = _shown_shape(node.shape)
    array = node.device.host(node if shown == node.shape else _edges(node, shown)).reshape(shown)
    if array.dtype.kind in "fc":
        cells = [f"{item:.8e}" for item in array.ravel().tolist()]
    else:
        cells = [str(item) for item in array.ravel().tolist()]
        width = max(map(len, cells))
        cells = [cell.rjust(width) for cell in cells]
    return f"{head}\n{_rows(np.array(cells, object).reshape(shown), node.shape, 1)})"


def _shown_shape(shape: Shape) -> Shape:
    candidates = [shape, *(tuple(min(dim, 2 * edge) for dim in shape) for edge in (3, 2, 1))]
    return next(each for each in candidates if prod(each) <= _MOST_SHOWN)


def _edges(node: Node, shown: Shape) -> Node:
    """Both ends of every long axis, picked out on the device: each such axis becomes (which end, how far in)."""
    shape: list[int] = []
    strides: list[int] = []
    for dim, count, stride in zip(node.shape, shown, contiguous_strides(node.shape), strict=True):
        shape += [dim] if count == dim else [2, count // 2]
        strides += [stride] if count == dim else [(dim - count // 2) * stride, stride]
    return values([gather(node, Window(tuple(shape), tuple(strides)))])[0]


def _rows(cells: Array, shape: Shape, indent: int) -> str:
    if not shape:
        return str(cells)
    parts = [_rows(cells[at, ...], shape[1:], indent + 1) for at in range(len(cells))]
    if len(parts) < shape[0]:
        parts.insert(len(parts) // 2, "...")
    separator = "\n" * (len(shape) - 1) + " " * (indent if len(shape) > 1 else 1)
    return f"[{separator.join(parts)}]"
