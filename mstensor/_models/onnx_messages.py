"""ONNX's protobuf classes, without the rest of the `onnx` package.

Importing that package takes most of a second, which a model that goes straight to ONNX Runtime should not wait for.
Protobuf keeps one class for each message, so these are the same classes that `onnx` has once it is imported.
"""

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

from mstensor._base.extras import require

__all__ = ["AttributeProto", "GraphProto", "ModelProto", "NodeProto", "TensorProto", "TypeProto"]


def _generated_module() -> Any:
    package: Any = find_spec("onnx") or require("onnx", "model")
    require("google.protobuf", "model")
    spec: Any = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


if TYPE_CHECKING:
    from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto
else:
    _module = _generated_module()
    AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto = (getattr(_module, n) for n in __all__)
