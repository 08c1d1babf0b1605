"""Reads a value through a slice's windows.

Each window is on the elements that the one before it shows. There is more than one only where no strides can say it,
as after a reshape of a transpose.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from mstensor._engine.eager import gathered
from mstensor._engine.evaluation import values
from mstensor._ir.mode import mode
from mstensor._ir.node import IDENTITY, Node, alias, is_exposed, keep
from mstensor._ir.symbol import Symbol
from mstensor._ir.window import Window, compose, whole
from mstensor._ops.movement import GATHER, gather
from mstensor._ops.putting import PUT, get_at, unplaced

Windows: TypeAlias = tuple[Window, ...]


def narrowed(windows: Sequence[Window], window: Window) -> Windows:
    """`window` after `windows`, in as few as will do."""
    if not windows or 0 in window.shape:
        return (window,)
    *first, (shape, strides, offset) = windows
    if strides == whole(shape).strides:
        return *first, window._replace(offset=window.offset + offset)
    start: Any = window.offset
    if type(start) is Symbol or (one := compose(window, Window(shape, strides))) is None:
        return *windows, window
    return *first, one._replace(offset=one.offset + offset)


def through(node: Node, windows: Sequence[Window]) -> Node:
    """What the windows show, with no value unless that is all of the node."""
    for window in windows:
        start: Any = window.offset
        # A fused read would keep each version of a tensor that a loop fills, until the backward pass.
        if type(start) is Symbol or (mode.recording and node.op is PUT):
            node = get_at(node, *unplaced(window, node.device))
        else:
            node = gather(node, window)
    return node


def with_value(node: Node) -> Node:
    """What `through` gave, as a value that no graph knows."""
    if node.data is not None:
        return node
    if mode.retains:
        with mode.set(lazy=False, recording=False):
            return with_value(node)
    return gathered(node) if node.op is GATHER and node.inputs[0].data is not None else values([node])[0]


def kept_through(node: Node, windows: Sequence[Window]) -> Node:
    """What the windows show, in a form that no later write can change."""
    if node.data is None or (mode.lazy and not is_exposed(node)):
        return through(keep(node), windows)
    view = through(node, windows)
    if view.data is not None:
        return keep(view)
    return recorded(through(history(node), windows), with_value(view)) if mode.recording else keep(with_value(view))


def recorded(graph: Node, value: Node) -> Node:
    """`value`, which the open gradients take for the result of `graph`."""
    node = alias(graph, value.data)
    mode.tape.add(node)
    return node


def history(node: Node) -> Node:
    """A put's result without its memory, for the reads and writes whose gradients need none. It can then be reused."""
    is_put = node.op is IDENTITY and node.data is not None and node.inputs[0].op is PUT and node.inputs[0].data is None
    return node.inputs[0] if is_put else node
