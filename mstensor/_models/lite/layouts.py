"""Finds the layout of a graph's tensors. What a file stores about it is often wrong, so the nodes are asked instead."""

from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format
from mstensor._models.lite.graph import LiteGraph, LiteNode, LiteTensor
from mstensor._models.lite.ops.rules import IMAGE_OPS

_CHANGE_AXES = frozenset(
    (
        *("BroadcastTo", "ConstantOfShape", "EmbeddingLookupFusion", "ExpandDims", "Flatten", "FullConnection"),
        *("Gather", "GatherNd", "GRU", "LSTM", "MatMulFusion", "NonZero", "OneHot", "Reshape", "ScatterNd", "Shape"),
        *("Squeeze", "Stack", "Unsqueeze", "Unstack"),
    )
)
_FORMATS = {"NCHW": Format.NCHW, "NHWC": Format.NHWC}
_BETWEEN_LAYOUTS = {(0, 2, 3, 1): ("NCHW", "NHWC"), (0, 3, 1, 2): ("NHWC", "NCHW")}


def find_channels(nodes: list[LiteNode]) -> None:
    """Mark the nodes of a `.ms` file that work on channels in either layout, if theirs come first."""
    layouts = _forwards(nodes)
    for node in nodes:
        if node.op == "InstanceNorm" and node.inputs:
            x = node.inputs[0]
            is_first = x.is_labelled_nchw or len(x.shape or ()) == 3
            node.channels_first = layouts[x] != "NHWC" if x in layouts else is_first
            if len(x.shape or ()) == 3 and x not in layouts:
                _refuse_stray_transpose(node, nodes)
        elif node.op == "PReLUFusion" and len(node.inputs) == 2:
            # The converter moves only an image's channels last. Elsewhere a slope such as [C, 1] is still ONNX's.
            x, slope = node.inputs
            outer, rank = [1, *(slope.shape or ())], len(x.shape or ())
            is_onnx = len(outer) > 2 and rank in (0, len(outer), len(outer) - 1) and outer[-1] == 1
            is_image = (rank or len(outer)) in (2, 4) or (not rank and len(outer) == 5)
            node.channels_first = is_onnx and not is_image and layouts.get(x) != "NHWC"


def _refuse_stray_transpose(norm: LiteNode, nodes: list[LiteNode]) -> None:
    """The converter takes a dynamic input for an image, and moves back channels that it never moved."""
    readers = (each for each in nodes if each.op == "Transpose" and each.inputs and each.inputs[0] in norm.outputs)
    if any(_across(each, None, forwards=True) == "NCHW" for each in readers):
        raise InvalidValueError(
            f"expected an image at the InstanceNorm node {norm.name!r}, got an input of 3 axes. Lite's converter gets "
            "that wrong where a length is dynamic: convert the model with a fixed inputShape, or open its source"
        )


def port_formats(graph: LiteGraph) -> dict[LiteTensor, Format]:
    """For each port, the format that it has if it has four dimensions."""
    layouts = _forwards(graph.nodes)
    for node in reversed(graph.nodes):
        if node.outputs and (layout := _across(node, layouts.get(node.outputs[0]), forwards=False)):
            for tensor in node.inputs:
                layouts.setdefault(tensor, layout)
    return {
        tensor: _FORMATS.get(layouts.get(tensor, "NCHW" if is_first else "NHWC"), Format.NONE)
        for tensors, is_first in zip((graph.outputs, graph.inputs), graph.channels_first[::-1], strict=True)
        for tensor in tensors
    }


def _forwards(nodes: list[LiteNode]) -> dict[LiteTensor, str]:
    layouts: dict[LiteTensor, str] = {}
    for node in nodes:
        known = next((layouts[tensor] for tensor in node.inputs if tensor in layouts), None)
        if node.inputs and (layout := _across(node, known, forwards=True)):
            layouts.update(dict.fromkeys(node.outputs, layout))
    return layouts


def _across(node: LiteNode, layout: str | None, *, forwards: bool) -> str | None:
    """The layout on one side of a node, from that on the other."""
    if node.op in IMAGE_OPS:
        return "NCHW" if node.channels_first else "NHWC"
    if node.op != "Transpose":
        return layout if _keeps_axes(node) else None
    data = node.inputs[-1].data
    order = () if data is None else tuple(data.ravel().tolist())
    if layout is None:
        return _BETWEEN_LAYOUTS[order][forwards] if order in _BETWEEN_LAYOUTS else None
    if sorted(order) != [0, 1, 2, 3]:
        return None
    return "".join(layout[int(order[axis]) if forwards else order.index(axis)] for axis in range(4))


def _keeps_axes(node: LiteNode) -> bool:
    settings = node.attributes
    if node.op == "StridedSlice":
        return not (settings["shrink_axis_mask"] or settings["new_axis_mask"])
    return bool(settings.get("keep_dims", node.op not in _CHANGE_AXES))
