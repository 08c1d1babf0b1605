"""Reads a `.mindir` file: follows its tuples and its order of side effects, which leaves the ops that compute."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.lite import mindir_messages, mindir_values, weights
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.graph import LiteGraph, LiteNode, LiteTensor
from mstensor._models.lite.mindir_emitter import Emitter
from mstensor._models.lite.mindir_ops import FORMS
from mstensor._models.lite.mindir_values import Monad, text
from mstensor._models.lite.ops import RULES
from mstensor._models.lite.support import check_supported

_PASS_ON = frozenset(("Depend", "ListToTuple", "Load", "Return", "TupleToList"))
_MAKE_TUPLE = frozenset(("MakeList", "MakeTuple", "RealMakeTuple", "make_list"))
_GET_ITEM = frozenset(("ListGetItem", "RealTupleGetItem", "TupleGetItem", "list_getitem"))
# Lite's converter writes its own vocabulary, in which these names have other operands than in MindSpore's.
_REWRITTEN_BY_CONVERTER = frozenset(
    (
        *("BatchNorm", "BroadcastTo", "Dropout", "Fill", "LogSoftmax", "NonZero", "OneHot", "Range", "Split"),
        "StridedSlice",
    )
)
_MOST_OUTPUTS = 4096  # Tuples of tuples could double them at each step.
_SUPPORTED = frozenset(("Constant", "UpdateState", *_PASS_ON, *_MAKE_TUPLE, *_GET_ITEM, *FORMS, *RULES))


def read(data: memoryview, files: ExternalFiles) -> LiteGraph:
    model = mindir_messages.parse(data)
    reader = _Reader(model, files)
    ops = [reader.op(node) for node in model.graph.node]
    check_supported(ops, _SUPPORTED)
    inputs = [reader.add_input(each) for each in model.graph.input]
    for op, node in zip(ops, model.graph.node, strict=True):
        reader.add_node(op, node)
    outputs = [
        reader.output(each) for each in _results(tuple(reader.operand(each.name) for each in model.graph.output))
    ]
    weights.decode_all(reader.quantized, reader.nodes, ())
    metadata = {
        **{text(entry.key): text(entry.value) for entry in model.user_info},
        "format": "mindir",
        "name": reader.settings.get("graph_name") or text(model.graph.name),
        "version": f"MindSpore {text(model.model_version)}",
    }
    layouts = reader.settings.get("inputFormat", 0) == 0, True
    counts = Counter(op for op in ops if op != "Constant")
    texts = {key: str(value) for key, value in metadata.items()}
    return LiteGraph(reader.nodes, inputs, outputs, texts, layouts, counts, tensors=reader.parameters())


def rewritten(data: memoryview, files: ExternalFiles, changes: Mapping[int, Array]) -> bytes:
    """The file with other data in the parameters at these indices, and with no weights in other files."""
    model = mindir_messages.parse(data)  # Protobuf keeps the fields that it was not told of.
    for index, proto in enumerate(model.graph.parameter):
        mindir_values.store(proto, changes.get(index), files)
    return bytes(model.SerializeToString())


def _results(item: Any) -> list[LiteTensor]:
    if isinstance(item, LiteTensor):
        return [item]
    if isinstance(item, int | float):
        return [LiteTensor(data=np.array(item, {bool: np.bool_, int: np.int64, float: np.float32}[type(item)]))]
    parts = [each for part in (item if isinstance(item, tuple) else ()) for each in _results(part)]
    if not 0 < len(parts) <= _MOST_OUTPUTS:
        raise InvalidValueError(f"expected from 1 to {_MOST_OUTPUTS} tensors as the outputs, got {len(parts)}")
    return parts


class _Reader:
    def __init__(self, model: Any, files: ExternalFiles) -> None:
        self.nodes: list[LiteNode] = []
        self.settings = mindir_values.attributes(model.graph.attribute, files)
        self.quantized: dict[LiteTensor, weights.EncodedWeight] = {}
        self._files = files
        self._primitives = {each.name: each for each in model.primitives}
        self._callable = {each.name for each in (*model.functions, *model.graph.node)}
        self._parameters = {each.name: each for each in model.graph.parameter}
        self._order = [each.name for each in model.graph.parameter]
        self._items: dict[bytes, Any] = {}
        self._unnamed: set[LiteTensor] = set()  # Those that have their node's name, for want of their own.

    def parameters(self) -> list[LiteTensor]:
        """In the file's order, with an empty tensor for each that no node reads."""
        return [each if isinstance(each := self._items.get(name), LiteTensor) else LiteTensor() for name in self._order]

    def op(self, node: Any) -> str:
        if not node.op_type.startswith(b"REF::"):
            return text(node.op_type)
        target = node.op_type.removeprefix(b"REF::")
        if target in self._primitives:
            return text(self._primitives[target].op_type).removeprefix("PrimFunc_")
        if target in self._callable:
            return "Call"
        raise InvalidValueError(
            f"expected a whole .mindir file, got a truncated or damaged one without {text(target)!r}"
        )

    def operand(self, name: bytes) -> Any:
        if name not in self._items:
            if name not in self._parameters:
                raise InvalidValueError(f"expected a whole .mindir file, got a damaged one without {text(name)!r}")
            proto = self._parameters[name]
            if proto.quant_params or proto.compression_type:
                self._items[name] = tensor = mindir_values.described(proto)
                self.quantized[tensor] = mindir_values.encoded(proto, self._files)
            else:
                self._items[name] = mindir_values.constant(proto, self._files)
            self._items[name].name = text(name).split(":", 1)[-1]  # What precedes the colon names the graph.
            self._unnamed.add(self._items[name])
        return self._items[name]

    def output(self, tensor: LiteTensor) -> LiteTensor:
        """Where an input or a weight is returned as it is, Lite numbers its name."""
        if tensor not in self._unnamed:
            return tensor
        result = LiteTensor(f"{tensor.name}_0", tensor.dtype, tensor.shape)
        self.nodes.append(LiteNode("Depend", tensor.name, {}, [tensor], [result]))
        return result

    def add_input(self, info: Any) -> LiteTensor:
        if len(info.tensor) != 1:
            raise InvalidValueError(f"expected a tensor as the input {text(info.name)!r}, got a tuple or a number")
        tensor = self._items[info.name] = mindir_values.described(info.tensor[0])
        if not tensor.name:
            self._unnamed.add(tensor)
        tensor.name = tensor.name or text(info.name).split(":", 1)[-1]
        return tensor

    def add_node(self, op: str, node: Any) -> None:
        primitive = self._primitives.get(node.op_type.removeprefix(b"REF::"))
        settings = mindir_values.attributes([*(primitive.attribute if primitive else ()), *node.attribute], self._files)
        operands, declared = [self.operand(name) for name in node.input], mindir_values.results(node.attribute)
        emit = Emitter(self.nodes, text(node.domain or node.name), settings, declared)
        (output,) = node.output
        if op == "Constant":
            item = settings.get("value")
        elif op == "UpdateState":
            item = Monad()
        elif op in _PASS_ON:
            item = operands[0]
        elif op in _MAKE_TUPLE:
            item = tuple(operands)
        else:
            operands = [each for each in operands if not isinstance(each, Monad)]
            if op in _GET_ITEM:
                item = emit.item(*operands)
            elif op in FORMS and not ("isOptimized" in self.settings and op in _REWRITTEN_BY_CONVERTER):
                item = emit.by_form(op, FORMS[op], operands)
            else:
                item = emit.as_written(op, operands)
            _describe(item, emit.name, declared)
        self._items[output] = item


def _describe(item: Any, node: str, declared: list[LiteTensor]) -> None:
    """Give results what their node declares. Without a name there, Lite calls them after the node that made them."""
    results = item if isinstance(item, tuple) else (item,)
    for index, (tensor, known) in enumerate(zip(results, chain(declared, repeat(LiteTensor())), strict=False)):
        if isinstance(tensor, LiteTensor) and tensor.data is None and (known.name or not tensor.name):
            tensor.name = known.name or (f"{node}_{index}" if len(results) > 1 else node)
            tensor.dtype, tensor.shape = known.dtype, known.shape
