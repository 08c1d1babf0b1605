"""Tells a model's learned weights from its other constants, and names them."""

from mstensor._models.lite.graph import LiteGraph, LiteNode, LiteTensor

# A single number is a weight only in these. Elsewhere it is part of a formula, such as attention's scale.
_LAYERS = frozenset(
    (
        *("BiasAdd", "Conv2DFusion", "Conv2dTransposeFusion", "FullConnection", "FusedBatchNorm", "GroupNormFusion"),
        *("InstanceNorm", "LayerNormFusion", "MatMulFusion", "PReLUFusion"),
    )
)
# The operands of these ops, from this position on, are sizes, bounds or boxes.
_FIRST_SETTING = {
    **dict.fromkeys(("Fill", "FillV2", "LinSpace", "OneHot", "Range"), 0),
    **dict.fromkeys(("Clip", "CropAndResize", "PadFusion", "PowFusion", "Resize", "ROIPooling"), 1),
    **dict.fromkeys(("DetectionPostProcess", "NonMaxSuppression"), 2),
}


def settings(nodes: list[LiteNode]) -> set[LiteTensor]:
    """The operands that configure an op, and that its rule may need to know on opening."""
    return {tensor for node in nodes for tensor in node.inputs[_FIRST_SETTING.get(node.op, len(node.inputs)) :]}


def named_parameters(graph: LiteGraph) -> dict[str, LiteTensor]:
    """The weights that are stored as floats, in the file's order. A name that is taken gets the tensor's index."""
    learned = {
        tensor
        for node in graph.nodes
        for tensor in node.inputs
        if tensor.is_float_constant and (any(length != 1 for length in tensor.shape or ()) or node.op in _LAYERS)
    } - settings(graph.nodes)
    ports = {tensor.name for tensor in (*graph.inputs, *graph.outputs)}
    named: dict[str, LiteTensor] = {}
    for index, tensor in enumerate(graph.tensors):
        if tensor in learned:
            name = tensor.name or f"weight_{index}"
            while name in named or name in ports:
                name += f"_{index}"
            named[name] = tensor
    return named
