"""An ONNX model whose weights stay in their files until a back end asks for them."""

import copy
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, Self

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError, ModelFileError
from mstensor._base.shapes import Shape
from mstensor._models.files import Content, HeldBytes, HeldFile
from mstensor._models.inline_tensors import PLAIN_TYPES, to_array
from mstensor._models.onnx_messages import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto
from mstensor._models.skeleton import skeleton

_OWN_FILE = ""


class OnnxFile:
    """`proto` refers to every large tensor as external data, and nobody may change it."""

    def __init__(self, content: Content) -> None:
        """Raises `ValueError` if the content is no ONNX."""
        from google.protobuf.message import DecodeError

        try:
            with content.whole() as data:
                self.proto = ModelProto.FromString(skeleton(data))
        except DecodeError as error:
            raise ValueError(str(error)) from None
        if not self.proto.graph.output:
            raise ValueError("it has no graph with outputs")
        self._contents: dict[str, Content] = {_OWN_FILE: content}
        self._is_as_stored = True

    @property
    def as_stored(self) -> Path | bytes | None:
        """The whole model as ONNX Runtime can take it with no copy, while there is such a file or such bytes."""
        if not self._is_as_stored:
            return None
        own, *others = self._contents.values()
        if isinstance(own, HeldBytes):
            return own.given if isinstance(own.given, bytes) and not others else None
        return own.path if all(isinstance(each, HeldFile) and each.is_at_its_path for each in (own, *others)) else None

    @property
    def metadata(self) -> dict[str, str]:
        return {each.key: each.value for each in self.proto.metadata_props}

    @property
    def locations(self) -> list[str]:
        """The names of the other files that hold weights."""
        found = dict.fromkeys(_entries(each).get("location", _OWN_FILE) for each in external_tensors(self.proto))
        return [each for each in found if each != _OWN_FILE]

    def open_weights(self, opener: Callable[[str], Content]) -> None:
        """Find those files, and check that each tensor lies within its own."""
        self._contents |= {location: opener(location) for location in self.locations}
        for tensor in external_tensors(self.proto):
            self._place(tensor)

    def split_up(self) -> None:
        """Give each tensor aligned memory of its own, which `cpu` can then share, and let go of the model's bytes."""
        contents: dict[str, Content] = {}
        for at, tensor in enumerate(external_tensors(self.proto)):
            content, offset, length = self._place(tensor)
            contents[str(at)] = HeldBytes(content.read(offset, length))
            refer(tensor, str(at), 0, length)
        self._contents, self._is_as_stored = contents, False

    def read(self, tensor: TensorProto) -> Array:
        """The value of a stored tensor, which nobody may change."""
        if tensor.data_location != TensorProto.EXTERNAL:
            return to_array(tensor)
        content, offset, length = self._place(tensor)
        data, dtype = content.read(offset, length), PLAIN_TYPES.get(tensor.data_type)
        if dtype is not None and length == prod(tensor.dims) * dtype.itemsize:
            return data.view(dtype).reshape(tuple(tensor.dims))
        # Narrow types are packed, and ONNX has the words for data of a wrong size.
        return to_array(TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes()))

    def stored_bytes(self, tensor: TensorProto) -> Array:
        """The bytes of an external tensor, for use within one call."""
        content, offset, length = self._place(tensor)
        return content.view(offset, length)

    def changed(self) -> Self:
        """A copy on the same weights, whose `proto` its maker may change."""
        other = copy.copy(self)
        other.proto, other._is_as_stored = copy.deepcopy(self.proto), False
        return other

    def without_weights(self) -> Self:
        """The graph alone, which keeps no file or bytes alive."""
        other = copy.copy(self)
        other._contents, other._is_as_stored = {}, False
        return other

    def with_outputs(self, names: Sequence[str]) -> Self:
        """The part of the model that computes these values."""
        import onnx

        other, declared = self.changed(), {each.name: each for each in self.proto.graph.output}
        graph = other.proto.graph
        makers = {name: at for at, node in enumerate(graph.node) for name in node.output if name}
        known = {*makers, *(each.name for each in [*graph.input, *graph.initializer])}
        if unknown := [name for name in names if name not in known]:
            near = difflib.get_close_matches(unknown[0], known) or list(declared)
            raise InvalidValueError(f"expected outputs that the model computes, such as {near}, got {unknown}")
        needed, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed.add(name)
                waiting += _reads(graph.node[makers[name]]) if name in makers else []
        needed.update(each.name for each in graph.input)
        kept = {makers[name] for name in needed if name in makers}
        _keep(graph.node, lambda at, _: at in kept)
        _keep(graph.initializer, lambda _, each: each.name in needed)
        _keep(graph.value_info, lambda _, each: each.name in needed and each.name not in names)
        types = self.inferred_types()
        del graph.output[:]
        graph.output.extend(
            declared.get(name) or onnx.ValueInfoProto(name=name, type=types.get(name)) for name in names
        )
        return other

    def inferred(self, shapes: Mapping[str, Shape] | None = None, *, strict: bool = False) -> ModelProto:
        """The graph with what ONNX can infer of each value, for the declared inputs or for these shapes of theirs."""
        from onnx import helper, shape_inference

        model = self.proto
        if shapes is not None:
            model = copy.deepcopy(model)
            del model.graph.value_info[:]
            for port in model.graph.output:
                port.type.tensor_type.ClearField("shape")
            for port in model.graph.input:
                if port.name in shapes:
                    port.type.CopyFrom(
                        helper.make_tensor_type_proto(port.type.tensor_type.elem_type, shapes[port.name])
                    )
        return shape_inference.infer_shapes(model, strict_mode=strict, data_prop=shapes is not None)

    def inferred_types(self, shapes: Mapping[str, Shape] | None = None) -> dict[str, TypeProto]:
        """The types and shapes of the main graph's values, as far as they can be known with no run."""
        model = self.proto
        with suppress(Exception):  # Its errors have no base of their own, and a back end says better what is wrong.
            model = self.inferred(shapes)
        return types_in(model.graph)

    def for_runtime(self) -> tuple[bytes, dict[str, Array]]:
        """The model as ONNX Runtime takes it from memory: its graph, and the weights as files by their names."""
        model, files = copy.deepcopy(self.proto), {}
        for tensor in external_tensors(model, main_initializers=False):
            make_inline(tensor, self.stored_bytes(tensor))
        for at, tensor in enumerate(external_tensors(model)):
            files[str(at)] = data = self.stored_bytes(tensor)
            refer(tensor, str(at), 0, data.size)
        return model.SerializeToString(), files

    def _place(self, tensor: TensorProto) -> tuple[Content, int, int]:
        entries = _entries(tensor)
        content = self._contents[entries.get("location", _OWN_FILE)]
        try:
            offset = int(entries.get("offset", 0))
            length = int(entries.get("length") or _size(tensor) or content.size - offset)
        except ValueError:
            offset = length = -1
        if min(offset, length) < 0 or offset + length > content.size:
            raise ModelFileError(
                f"expected the weight {tensor.name!r} at {entries}, got a file that ends after {content.size} bytes"
            )
        return content, offset, length


def graphs_in(nodes: Iterable[NodeProto]) -> Iterator[GraphProto]:
    """The branches and loop bodies within some nodes, at any depth."""
    for node in nodes:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield attribute.g
                yield from graphs_in(attribute.g.node)


def all_graphs(model: ModelProto) -> list[GraphProto]:
    """The main graph, and then those within it and within the model's functions."""
    return [model.graph, *(each for owner in (model.graph, *model.functions) for each in graphs_in(owner.node))]


def all_nodes(model: ModelProto) -> list[NodeProto]:
    return [node for owner in (*all_graphs(model), *model.functions) for node in owner.node]


def types_in(graph: GraphProto) -> dict[str, TypeProto]:
    from onnx import helper

    stored = {each.name: helper.make_tensor_type_proto(each.data_type, each.dims) for each in graph.initializer}
    return stored | {each.name: each.type for each in (*graph.value_info, *graph.input, *graph.output)}


def external_tensors(model: ModelProto, *, main_initializers: bool = True) -> list[TensorProto]:
    """The stored tensors whose data is not in the message."""
    graphs = all_graphs(model)
    attributes = [each for node in all_nodes(model) for each in node.attribute]
    attributes += [each for function in model.functions for each in function.attribute_proto]
    sparse = [each for graph in graphs for each in graph.sparse_initializer]
    sparse += [each.sparse_tensor for each in attributes if each.HasField("sparse_tensor")]
    tensors = [each for graph in graphs[0 if main_initializers else 1 :] for each in graph.initializer]
    tensors += [each.t for each in attributes if each.HasField("t")]
    tensors += [tensor for each in attributes for tensor in each.tensors]
    tensors += [part for each in sparse for part in (each.values, each.indices)]
    return [each for each in tensors if each.data_location == TensorProto.EXTERNAL]


def refer(tensor: TensorProto, location: str, offset: int, length: int) -> None:
    """Say that a tensor's data lies in a file."""
    _clear_data(tensor)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))


def make_inline(tensor: TensorProto, data: Array) -> None:
    """Put a tensor's data in the message."""
    _clear_data(tensor)
    tensor.raw_data = data.tobytes()


def _clear_data(tensor: TensorProto) -> None:
    for field in ("external_data", "data_location", "raw_data", "float_data", "double_data", "int32_data"):
        tensor.ClearField(field)


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {each.key: str(each.value) for each in tensor.external_data}


def _size(tensor: TensorProto) -> int:
    """The bytes of a tensor of one of NumPy's own types, and otherwise 0."""
    dtype = PLAIN_TYPES.get(tensor.data_type)
    return 0 if dtype is None else int(prod(tensor.dims)) * dtype.itemsize


def _reads(node: NodeProto) -> list[str]:
    """Its inputs, and every name that its subgraphs use."""
    graphs = list(graphs_in([node]))
    inner = [name for graph in graphs for each in graph.node for name in each.input]
    return [*node.input, *inner, *(each.name for graph in graphs for each in graph.output)]


def _keep(messages: Any, is_kept: Callable[[int, Any], bool]) -> None:
    for at in reversed(range(len(messages))):
        if not is_kept(at, messages[at]):
            del messages[at]
