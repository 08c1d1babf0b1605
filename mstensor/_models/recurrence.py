"""ONNX Runtime ends the process when a GRU or an LSTM gets an empty batch, or a GRU an empty sequence."""

from collections.abc import Mapping

from mstensor._base.errors import InvalidValueError
from mstensor._base.extras import require
from mstensor._base.shapes import Shape

_FATAL_AXES = {"GRU": (0, 1), "LSTM": (1,)}


def recurrent(model: bytes) -> bytes | None:
    """The model, if it has such a layer."""
    nodes = require("onnx", "model").load_from_string(model).graph.node
    return model if any(node.op_type in _FATAL_AXES for node in nodes) else None


def refuse_empty_layers(model: bytes, shapes: Mapping[str, Shape]) -> None:
    """Other empty inputs are fine, such as a cache at its first step, so the shapes are followed to each layer."""
    onnx = require("onnx", "model")
    proto = onnx.load_from_string(model)
    del proto.graph.value_info[:]
    for port in proto.graph.input:
        if port.name in shapes:
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(port.type.tensor_type.elem_type, shapes[port.name]))
    graph = onnx.shape_inference.infer_shapes(proto, data_prop=True).graph
    dims = {each.name: each.type.tensor_type.shape.dim for each in (*graph.input, *graph.value_info)}
    for node in graph.node:
        axes = _FATAL_AXES.get(node.op_type, ())
        for axis, dim in enumerate(dims.get(node.input[0], ()) if axes else ()):
            if axis in axes and dim.HasField("dim_value") and not dim.dim_value:
                raise InvalidValueError(
                    f"expected inputs that leave the {node.op_type} something to read, got the shapes {dict(shapes)}"
                )
