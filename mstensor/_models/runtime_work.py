"""Tells the models that end sooner on one thread, since waking a second one takes longer than its share of the run."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

from mstensor._models.onnx_file import OnnxFile, graphs_in
from mstensor._models.onnx_messages import NodeProto

# In multiply-adds, of which a core does so many in some 40 µs.
_WORTH_A_THREAD = 1 << 21
_PER_ELEMENT, _PER_NODE = 8, 1 << 12
# Where each has its weight.
_CONVOLUTIONS = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3}
_PRODUCTS = {"MatMul", "MatMulInteger", "QLinearMatMul"}
# The other ops of the standard whose work can be far more than they read and write.
_UNBOUNDED = {"Attention", "ConvTranspose", "DFT", "DeformConv", "Det", "Einsum", "GRU", "LSTM", "RNN", "STFT"}


def is_small(model: OnnxFile, open_plainly: Callable[[OnnxFile], Any]) -> bool:
    """Whether every shape is fixed and the work is little. `open_plainly` gives a session that fuses no nodes."""
    graph = model.proto.graph
    shapes: dict[str, Sequence[Any]] = {each.name: each.dims for each in graph.initializer}
    if (
        _PER_ELEMENT * sum(map(prod, shapes.values())) + _PER_NODE * len(graph.node) > _WORTH_A_THREAD
        or any(node.domain not in ("", "ai.onnx") or node.op_type in _UNBOUNDED for node in graph.node)
        or any(graphs_in(graph.node))
        or any(dim.dim_value < 1 for each in graph.input for dim in each.type.tensor_type.shape.dim)
        or not all(each.type.tensor_type.HasField("shape") for each in graph.input)
    ):
        return False
    # ONNX's own shape inference takes far longer to import than ONNX Runtime takes to open so small a model.
    exposed, outputs = model.changed(), {each.name for each in graph.output}
    for name in (name for node in graph.node for name in node.output if name and name not in outputs):
        exposed.proto.graph.output.add(name=name)
    try:
        session = open_plainly(exposed)
    except Exception:  # Its errors have no base of their own, and the real session will give the cause.
        return False
    shapes |= {each.name: each.shape for each in (*session.get_inputs(), *session.get_outputs())}
    for node in graph.node:  # An unknown rank looks like a scalar's, so a scalar that comes of more is doubted.
        if any(shapes.get(name) for name in node.input) and not all(shapes[name] for name in node.output if name):
            return False
    if not all(isinstance(length, int) for shape in shapes.values() for length in shape):
        return False
    return sum(_work(node, shapes) for node in graph.node) <= _WORTH_A_THREAD


def _work(node: NodeProto, shapes: Mapping[str, Sequence[int]]) -> int:
    inputs = [shapes.get(name, ()) for name in node.input]
    outputs = [shapes[name] for name in node.output if name]
    depth = 0
    if node.op_type in _CONVOLUTIONS:
        depth = prod(inputs[_CONVOLUTIONS[node.op_type]][1:])
    elif node.op_type in _PRODUCTS:
        depth = prod(inputs[0][-1:])
    elif node.op_type == "Gemm":
        depth = prod(inputs[0]) // max(prod(outputs[0][:1]), 1)
    return _PER_NODE + _PER_ELEMENT * sum(map(prod, inputs + outputs)) + depth * sum(map(prod, outputs))
