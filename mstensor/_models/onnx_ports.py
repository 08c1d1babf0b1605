"""The ports of an ONNX model, from its graph or from ONNX Runtime's account of it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import as_dtype, uint8
from mstensor._base.errors import InvalidTypeError, MSTensorError
from mstensor._models.onnx_file import OnnxFile
from mstensor._models.onnx_messages import TensorProto, TypeProto
from mstensor._models.ports import Dims, Port, Ports

_OUR_NAMES = {"float": "float32", "double": "float64"}
_TEXT = "tensor(string)"
_FIRST_WITH_DEFAULTS = 4  # Before this version of the format, every weight was listed among the inputs.


class OrtPort(NamedTuple):
    """A port as ONNX Runtime shows it."""

    name: str
    type: str
    shape: Dims


def of_runtime(session: Any, file: OnnxFile | None) -> Ports:
    """It may know more of the outputs' shapes than the file declares."""
    return _ports(session.get_inputs(), session.get_outputs(), session.get_overridable_initializers(), file)


def of_graph(file: OnnxFile) -> Ports:
    graph = file.proto.graph
    stored = {each.name for each in graph.initializer}
    inputs = [_declared(each.name, each.type) for each in graph.input]
    is_complete = all(each.type.tensor_type.HasField("shape") for each in graph.output)
    types = {each.name: each.type for each in graph.output} if is_complete else file.inferred_types()
    return _ports(
        [each for each in inputs if each.name not in stored],
        [_declared(each.name, types[each.name]) for each in graph.output],
        [each for each in inputs if each.name in stored and file.proto.ir_version >= _FIRST_WITH_DEFAULTS],
        file,
    )


def _ports(
    inputs: Iterable[OrtPort], outputs: list[OrtPort], optional: Iterable[OrtPort], file: OnnxFile | None
) -> Ports:
    nodes = {name: node.name for node in (file.proto.graph.node if file else ()) for name in node.output}
    # An output that is no tensor, such as scikit-learn's list of maps, is left out.
    return Ports(
        [_port(each, {}) for each in inputs],
        [_port(each, nodes) for each in list(filter(_dtype, outputs)) or outputs],
        [_port(each, {}) for each in filter(_dtype, optional)],
    )


def _declared(name: str, declared: TypeProto) -> OrtPort:
    kind, tensor = declared.WhichOneof("value") or "tensor_type", declared.tensor_type
    names = {code: each.lower() for each, code in TensorProto.DataType.items()}
    dims = [each.dim_value if each.HasField("dim_value") else each.dim_param or None for each in tensor.shape.dim]
    return OrtPort(
        name,
        f"tensor({names.get(tensor.elem_type, tensor.elem_type)})" if kind == "tensor_type" else kind,
        tuple(None if isinstance(each, int) and each < 0 else each for each in dims),
    )


def _dtype(declared: OrtPort) -> DataType | None:
    element = declared.type.removeprefix("tensor(").removesuffix(")")
    try:
        return uint8 if declared.type == _TEXT else as_dtype(_OUR_NAMES.get(element, element))
    except MSTensorError:
        return None


def _port(declared: OrtPort, nodes: Mapping[str, str]) -> Port:
    name = declared.name
    if (dtype := _dtype(declared)) is None:
        raise InvalidTypeError(f"expected ports of numbers, bools or strings, got {declared.type} for {name!r}")
    return Port(name, name, dtype, tuple(declared.shape), node=nodes.get(name, ""), is_text=declared.type == _TEXT)
