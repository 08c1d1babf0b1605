"""Writes a training graph anew with its present state: whole, or only what predicts."""

from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import flatbuffer_writer
from mstensor._models.lite.flatbuffer import Table
from mstensor._models.lite.graph import LiteNode, LiteTensor, element_type, needed
from mstensor._models.lite.ops.optimizers import OPTIMIZERS, WRITTEN
from mstensor._models.lite.saving import narrowed
from mstensor._models.lite.schema import OPS
from mstensor._models.lite.training.file import TrainingFile

_PLAIN = {"quantParams": (), "quantClusters": (), "weightQuantCompressType": "NONE", "enableHuffmanCode": False}
_FLOAT16, _FLOAT32 = int(DataType.kNumberTypeFloat16), int(DataType.kNumberTypeFloat32)


class _Quantizing(IntEnum):
    NONE = 0
    WEIGHTS = 1
    AS_THE_SOURCE = 2


def exported(
    file: TrainingFile,
    state: Mapping[LiteTensor, Array],
    quantizing: int,
    *,
    for_inference: bool,
    outputs: Sequence[str],
) -> bytes:
    """A `.ms` file. `outputs` names tensors to give in place of those of eval mode."""
    if quantizing not in tuple(_Quantizing):
        raise InvalidValueError(f"expected a quantisation type of 0, 1 or 2, got {quantizing}")
    if outputs and not for_inference:
        raise InvalidValueError(f"expected no names of outputs for a training graph, got {list(outputs)}")
    root = _with_state(file, state, _Quantizing(quantizing))
    return flatbuffer_writer.write(_predicting(file, root, outputs) if for_inference else root)


def micro_weights(
    file: TrainingFile, state: Mapping[LiteTensor, Array], changeable: Collection[str], *, half: bool
) -> bytes:
    """The constants of the export for inference, back to back. Each of `changeable` follows its shape."""
    parts = []
    for tensor in _predicting(file, _with_state(file, state, _Quantizing.NONE), ())["allTensors"]:
        if data := tensor["data"]:
            if tensor["name"] in changeable:
                parts.append(np.array(tensor["dims"], np.int32).tobytes())
            if half and tensor["dataType"] == _FLOAT32:
                data = narrowed(np.frombuffer(data, np.float32), np.dtype(np.float16), tensor["name"]).tobytes()
            parts.append(bytes(data))
    return b"".join(parts)


def _with_state(file: TrainingFile, state: Mapping[LiteTensor, Array], quantizing: _Quantizing) -> Table:
    tensors, quantized = [], set()
    divisors = {node.inputs[2] for node in file.graph.nodes if node.op.startswith("Adam") and node.op in OPTIMIZERS}
    for tensor, stored in zip(file.graph.tensors, file.root["allTensors"], strict=True):
        if tensor not in state:
            tensors.append(stored)
            continue
        data = state[tensor]
        wanted = tensor.was_quantized if quantizing is _Quantizing.AS_THE_SOURCE else quantizing and data.ndim > 1
        if wanted and data.dtype == np.float32:
            quantized.add(tensor)
            tensors.append(stored | _PLAIN | _in_8_bits(data, tensor.name, rounds_up=tensor in divisors))
        else:
            code = _FLOAT32 if tensor.was_quantized else stored["dataType"]
            values = narrowed(data, element_type(code), tensor.name).tobytes()
            tensors.append(stored | _PLAIN | {"dataType": code, "data": values})
    nodes = [
        stored | {"quantType": "QUANT_NONE" if quantized.isdisjoint(node.inputs) else "QUANT_WEIGHT"}
        for node, stored in zip(file.graph.nodes, file.root["nodes"], strict=True)
    ]
    return file.root | {"allTensors": tensors, "nodes": nodes}


def _in_8_bits(data: Array, name: str, *, rounds_up: bool) -> Table:
    """Adam divides by its second moment, so a small one must not become 0."""
    low, high = float(data.min(initial=0)), float(data.max(initial=0))
    if not np.isfinite(high - low):
        raise InvalidValueError(f"expected finite values to quantise in {name!r}, got NaN or infinity")
    scale = (high - low) / 255 or 1.0
    zero_point = round(-128 - low / scale)
    codes = ((np.ceil if rounds_up else np.rint)(data.astype(np.float64) / scale) + zero_point).clip(-128, 127)
    steps = {"scale": scale, "zeroPoint": zero_point, "min": low, "max": high, "narrowRange": False, "inited": True}
    return {"dataType": int(DataType.kNumberTypeInt8), "data": codes.astype(np.int8).tobytes(), "quantParams": [steps]}


def _chosen(file: TrainingFile, names: Sequence[str]) -> list[LiteTensor]:
    producers = {tensor: node for node in file.graph.nodes for tensor in node.outputs}
    usual = [each for each in file.eval_outputs if each not in producers or producers[each].op not in WRITTEN]
    if not names:
        return usual
    known = {tensor.name: tensor for node in needed(file.graph.nodes, usual) for tensor in _results(node)}
    if not (found := [known[name] for name in dict.fromkeys(names) if name in known]):
        raise InvalidValueError(
            f"expected names of tensors that eval mode computes, such as {[each.name for each in usual]}, "
            f"got {list(names)}"
        )
    return found


def _results(node: LiteNode) -> list[LiteTensor]:
    """Without the masks and statistics that only the backward pass reads."""
    return node.outputs[:1] if node.op in ("Dropout", "FusedBatchNorm", "LayerNormFusion") else node.outputs


def _predicting(file: TrainingFile, root: Table, names: Sequence[str]) -> Table:
    """The nodes that the outputs need, in float32 as we compute them, and with no Dropout."""
    graph, outputs = file.graph, _chosen(file, names)
    stored = dict(zip(graph.tensors, map(_widened, root["allTensors"]), strict=True))
    stored_nodes = dict(zip(graph.nodes, root["nodes"], strict=True))
    indices: dict[LiteTensor, int] = {}
    tensors: list[Table] = []
    nodes: list[Table] = []

    def index(tensor: LiteTensor) -> int:
        if tensor not in indices:
            indices[tensor] = len(tensors)
            tensors.append(stored[tensor])
        return indices[tensor]

    for node in needed(graph.nodes, outputs):
        operands, primitive = list(node.inputs), stored_nodes[node]["primitive"]
        if node.op == "Dropout":
            source, result = node.inputs[0], node.outputs[0]
            if result not in outputs:
                indices[result] = index(source)
                continue
            # An output keeps its name, so a node must give it.
            primitive = {"value_type": next(code for code, op in OPS.items() if op == "Reshape"), "value": {}}
            operands = [source, _constant(stored, [0] * len(source.shape or ()), f"{result.name}_shape")]
        elif node.op == "FusedBatchNorm":
            primitive = primitive | {"value": node.attributes | {"mode": 0}}
        elif node.op == "Cast" and (code := operands[-1].data) is not None and code.ravel().tolist() == [_FLOAT16]:
            operands[-1] = _constant(stored, [_FLOAT32], operands[-1].name)
        ends = {"inputIndex": list(map(index, operands)), "outputIndex": list(map(index, _results(node)))}
        nodes.append(stored_nodes[node] | ends | {"primitive": primitive})
    given, taken = list(map(index, outputs)), [indices[each] for each in graph.inputs if each in indices]
    whole = {"nodeIndices": range(len(nodes)), "tensorIndices": range(len(tensors))}
    main = {"name": "main", "inputIndices": taken, "outputIndices": given, **whole}
    return root | {"nodes": nodes, "allTensors": tensors, "inputIndex": taken, "outputIndex": given, "subGraph": [main]}


def _widened(stored: Table) -> Table:
    if stored["dataType"] != _FLOAT16:
        return stored
    return stored | {
        "dataType": _FLOAT32,
        "data": np.frombuffer(stored["data"] or b"", "f2").astype("f4").tobytes() or (),
    }


def _constant(stored: dict[LiteTensor, Table], numbers: list[int], name: str) -> LiteTensor:
    tensor, data = LiteTensor(), np.array(numbers, np.int32)
    stored[tensor] = {
        "name": name,
        "dataType": int(DataType.kNumberTypeInt32),
        "dims": data.shape,
        "data": data.tobytes(),
    }
    return tensor
