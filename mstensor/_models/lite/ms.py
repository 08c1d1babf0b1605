"""Reads a `.ms` file."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import control_flow, flatbuffer, flatbuffer_writer, weights
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.flatbuffer import Table
from mstensor._models.lite.graph import (
    LiteGraph,
    LiteNode,
    LiteTensor,
    QuantSteps,
    Subgraph,
    declared_shape,
    element_type,
)
from mstensor._models.lite.layouts import find_channels
from mstensor._models.lite.ops import RULES
from mstensor._models.lite.schema import OPS, defaults
from mstensor._models.lite.support import check_supported

_FRAMEWORKS = {0: "TensorFlow", 1: "Caffe", 2: "ONNX", 3: "MindSpore", 4: "TFLite"}
_TYPE_CODES = frozenset(DataType)
_TENSOR_LIST = 17


def read(data: memoryview, files: ExternalFiles) -> LiteGraph:
    return graph_of(flatbuffer.read(data), files, {*RULES, *control_flow.OPS})


def rewritten(data: memoryview, files: ExternalFiles, changes: Mapping[int, Array]) -> bytes:
    """The file with other data in the tensors at these indices, and with no weights in other files."""
    root = flatbuffer.read(data)
    return flatbuffer_writer.write(root | {"allTensors": with_data(root["allTensors"], files, changes)})


def with_data(tensors: list[Table], files: ExternalFiles, changes: Mapping[int, Array]) -> list[Table]:
    return [
        each | {"data": changes[index].tobytes() if index in changes else _data(each, files), "externalData": ()}
        for index, each in enumerate(tensors)
    ]


def graph_of(root: Table, files: ExternalFiles, supported: Collection[str]) -> LiteGraph:
    if root["obfuscate"]:
        raise InvalidValueError("expected a plain model, got an obfuscated one: convert it again without obfuscation")
    ops = [op_of(each) for each in root["nodes"]]
    check_supported(ops, supported)
    tensors = [_tensor(each) for each in root["allTensors"]]

    def pick(indices: list[int]) -> list[LiteTensor]:
        if max(indices, default=-1) >= len(tensors):
            raise InvalidValueError(f"expected indices of {len(tensors)} tensors, got {max(indices)}")
        return [tensors[index] for index in indices]

    nodes = [
        LiteNode(
            op,
            each["name"],
            each["primitive"]["value"] or defaults(op),
            pick(each["inputIndex"]),
            pick(each["outputIndex"]),
        )
        for op, each in zip(ops, root["nodes"], strict=True)
    ]
    inputs, outputs = pick(root["inputIndex"]), pick(root["outputIndex"])
    subgraphs = []
    if not control_flow.OPS.isdisjoint(ops):
        subgraphs = [
            Subgraph([nodes[at] for at in each["nodeIndices"]], pick(each["inputIndices"]), pick(each["outputIndices"]))
            for each in root["subGraph"]
        ] or [Subgraph(nodes, inputs, outputs)]
    variables = {*inputs, *(tensor for node in nodes for tensor in node.outputs)}
    variables.update(tensor for each in subgraphs for tensor in each.inputs)
    stored = {}
    for tensor, each in zip(tensors, root["allTensors"], strict=True):
        if tensor in variables or tensor.is_list:
            continue
        if each["data"] or each["externalData"]:
            tensor.shape = tensor.shape or ()
            stored[tensor] = _encoded(each, files)
        elif not tensor.shape or 0 in tensor.shape:  # How an empty list of axes is written.
            tensor.data = np.zeros([length or 0 for length in tensor.shape or [0]], tensor.dtype or np.int32)
    weights.decode_all(stored, nodes, tuple(map(int, re.findall(r"\d{1,4}", root["version"]))))
    find_channels(nodes)
    framework = _FRAMEWORKS.get(root["fmkType"], "")
    metadata = {"format": "ms", "name": root["name"], "version": root["version"], "converted_from": framework}
    layouts = False, framework not in ("TensorFlow", "TFLite")
    return LiteGraph(nodes, inputs, outputs, metadata, layouts, Counter(ops), subgraphs, tensors)


def op_of(node: Table) -> str:
    number = node["primitive"]["value_type"] if node["primitive"] else 0
    if OPS.get(number) == "Custom" and node["primitive"]["value"]:
        return f"Custom ({node['primitive']['value']['type']})"
    return OPS.get(number, f"op number {number}")


def _tensor(stored: Table) -> LiteTensor:
    dtype = element_type(stored["dataType"]) if stored["dataType"] in _TYPE_CODES else None
    tensor = LiteTensor(stored["name"], dtype, declared_shape(stored["dims"]) or None)
    tensor.is_labelled_nchw = stored["format"] == "NCHW"
    tensor.is_list = stored["dataType"] == _TENSOR_LIST
    if dtype in (np.int8, np.uint8) and len(stored["quantParams"]) == 1:
        (only,) = stored["quantParams"]
        tensor.steps = QuantSteps(only["scale"], only["zeroPoint"], only["numBits"])
    return tensor


def _data(stored: Table, files: ExternalFiles) -> memoryview:
    pieces = [files.read(each["location"], each["offset"], each["length"]) for each in stored["externalData"]]
    data: memoryview = memoryview(b"".join(pieces)) if pieces else stored["data"]
    return data


def _encoded(stored: Table, files: ExternalFiles) -> weights.EncodedWeight:
    encoding = "Huffman" if stored["enableHuffmanCode"] else stored["weightQuantCompressType"]
    return weights.EncodedWeight(_data(stored, files), encoding, stored["quantParams"], stored["quantClusters"])
