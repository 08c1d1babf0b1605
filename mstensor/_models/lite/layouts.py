"""Finds the layout of a graph's ports. What a file stores about it is often wrong, so the nodes are asked instead."""

from mstensor._base.layout import Format
from mstensor._models.lite.graph import Graph, Node, Tensor
from mstensor._models.lite.ops.rules import IMAGE_OPS

_KEEP_NO_AXES = frozenset(
    ("Flatten", "FullConnection", "Gather", "MatMulFusion", "Reshape", "Shape", "Squeeze", "Stack")
)
_FORMATS = {"NCHW": Format.NCHW, "NHWC": Format.NHWC}


def port_formats(graph: Graph) -> dict[Tensor, Format]:
    """For each port, the format that it has if it has four dimensions."""
    layouts: dict[Tensor, str] = {}
    for node in graph.nodes:
        if node.inputs and (layout := _across(node, layouts.get(node.inputs[0]), forwards=True)):
            layouts.update(dict.fromkeys(node.outputs, layout))
    for node in reversed(graph.nodes):
        if node.outputs and (layout := _across(node, layouts.get(node.outputs[0]), forwards=False)):
            for tensor in node.inputs:
                layouts.setdefault(tensor, layout)
    return {
        tensor: _FORMATS.get(layouts.get(tensor, "NCHW" if is_first else "NHWC"), Format.NONE)
        for tensors, is_first in zip((graph.outputs, graph.inputs), graph.channels_first[::-1], strict=True)
        for tensor in tensors
    }


def _across(node: Node, layout: str | None, *, forwards: bool) -> str | None:
    """The layout on one side of a node, from that on the other."""
    if node.op in IMAGE_OPS:
        return "NCHW" if node.channels_first else "NHWC"
    if layout is None or node.op in _KEEP_NO_AXES:
        return None
    if node.op != "Transpose":
        return layout
    data = node.inputs[-1].data
    order = [] if data is None else data.ravel().tolist()
    if sorted(order) != [0, 1, 2, 3]:
        return None
    return "".join(layout[int(order[axis]) if forwards else order.index(axis)] for axis in range(4))
