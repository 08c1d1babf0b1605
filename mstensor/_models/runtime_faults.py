"""What ONNX Runtime (1.32) gets wrong on the CPU, or ends the process on."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from mstensor._base.shapes import Shape
from mstensor._models.files import Content
from mstensor._models.onnx_file import OnnxFile, all_graphs, all_nodes, types_in
from mstensor._models.onnx_messages import GraphProto, ModelProto, NodeProto, TensorProto
from mstensor._models.providers import CPU, onnx_runtime

_STANDARD = "", "ai.onnx"
_DIVISIONS = "Div", "Mod"
_TRAPPING_TYPES: dict[int, Any] = {TensorProto.INT32: np.int32, TensorProto.INT64: np.int64}
# Enough to see that the usual divisions are of floats, with no need for ONNX's shape inference.
_FLOAT_OPS = {
    "Conv",
    "DequantizeLinear",
    "Erf",
    "Exp",
    "LayerNormalization",
    "Log",
    "Sigmoid",
    "Softmax",
    "Sqrt",
    "Tanh",
}
_KEEPING_TYPE = {
    *(
        "Abs",
        "Add",
        "Clip",
        "Concat",
        "Div",
        "Expand",
        "Gather",
        "Gemm",
        "Identity",
        "MatMul",
        "Max",
        "Min",
        "Mul",
        "Neg",
    ),
    *(
        "Pow",
        "ReduceL2",
        "ReduceMean",
        "ReduceSum",
        "Relu",
        "Reshape",
        "Slice",
        "Squeeze",
        "Sub",
        "Transpose",
        "Unsqueeze",
    ),
}
_LONGEST_SEARCH = 32
# For the axes of steps, batch and features, the length that is fatal. -1 is none.
_FATAL_LENGTHS = {"GRU": [0, 0, -1], "LSTM": [-1, 0, -1]}
_NORM = "InstanceNormalization"
# The names of ops and settings that each fault needs.
_SIGNS = [
    *({name} for name in (*_DIVISIONS, *_FATAL_LENGTHS, _NORM, "Attention")),
    *({"dilations", name} for name in ("SAME_UPPER", "SAME_LOWER", "count_include_pad")),
    {"RNN", "activations"},
    *({"axes", name} for name in ("not_larger", "not_smaller")),
]
_BYTE_PRODUCTS = {
    *("MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
    *("QAttention", "QGemm", "QLinearConv", "QLinearMatMul"),
}


def may_meet_faults(file: Content) -> bool:
    """For an `.ort` file, by the strings in it. A FlatBuffer has each between its length and a zero."""
    names = "|".join(_BYTE_PRODUCTS.union(*_SIGNS))
    strings = re.findall(f"\0\0\0({names})(?=\0)".encode(), file.view(0, file.size).data)
    found = {each.decode() for each in strings}
    return any(each <= found for each in _SIGNS) or (bool(found & _BYTE_PRODUCTS) and byte_products_saturate())


def wrong_ops(model: OnnxFile) -> list[str]:
    """The ops whose results are not those of ONNX's own tests."""
    return sorted({fault for node in all_nodes(model.proto) if node.domain in _STANDARD and (fault := _fault(node))})


@cache
def byte_products_saturate() -> bool:
    """Whether a product of uint8 and int8 overflows its 16-bit sums of pairs, as it does on x86 without VNNI."""
    x, weight = np.full((8, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    graph: Any = {
        "name": "probe",
        "node": [{"op_type": "MatMulInteger", "input": ["x", "w"], "output": ["y"]}],
        "input": [{"name": "x", "type": {"tensor_type": {"elem_type": TensorProto.UINT8}}}],
        "initializer": [
            {"name": "w", "dims": weight.shape, "data_type": TensorProto.INT8, "raw_data": weight.tobytes()}
        ],
        "output": [{"name": "y"}],
    }
    model = ModelProto(ir_version=8, graph=graph)
    model.opset_import.add(version=17)
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = 1
    (y,) = onnx_runtime().InferenceSession(model.SerializeToString(), options, [CPU]).run(None, {"x": x})
    return bool((y != x.astype(int) @ weight).any())


def may_not_fit(model: OnnxFile, shapes: Mapping[str, Shape]) -> bool:
    """Whether ONNX's shape inference has anything against these shapes, or shows a wrong count of channels."""
    try:
        graph = model.inferred(shapes, strict=True).graph
    except Exception:  # Its errors have no base of their own.
        return True
    dims = {name: [dim.dim_value for dim in each.tensor_type.shape.dim] for name, each in types_in(graph).items()}
    for node in graph.node:
        if _is(node, "Conv", "ConvTranspose"):
            x, weight = (dims.get(name, []) for name in node.input[:2])
            groups = next((each.i for each in node.attribute if each.name == "group"), 1)
            if min(len(x), len(weight)) > 1 and x[1] not in (0, weight[1] * groups if _is(node, "Conv") else weight[0]):
                return True
    return False


def guarded(model: OnnxFile) -> OnnxFile:
    """The model with a guard on each op that could end the process. It is the same object if it needs none.

    A GRU or an LSTM aborts on an empty batch, and a GRU on an empty sequence. The processor traps when the least
    integer is divided by -1, and an instance normalisation does not survive a picture without pixels.
    """
    if any(_is(node, *_DIVISIONS, *_FATAL_LENGTHS, _NORM) for each in model.proto.functions for node in each.node):
        import onnx.inliner

        with suppress(Exception):  # ONNX Runtime says better what is wrong with a function.
            inlined = onnx.inliner.inline_local_functions(model.proto)
            model = model.changed()
            model.proto = inlined
    divisions = _integer_divisions(model)
    if not divisions and not any(_is(node, *_FATAL_LENGTHS, _NORM) for node in all_nodes(model.proto)):
        return model
    model, numbers = model.changed(), itertools.count()
    for graph in all_graphs(model.proto):
        for at in reversed(range(len(graph.node))):
            node, add = graph.node[at], _adder(graph, at, numbers)
            if _is(node, *_FATAL_LENGTHS):
                _refuse_empty(node, add)
            elif _is(node, _NORM):
                _refuse_no_pixels(node, add)
            elif _is(node, *_DIVISIONS) and node.output[0] in divisions:
                if code := divisions[node.output[0]]:
                    _divide_by_one(node, code, add)
                else:
                    _refuse_overflow(node, add)
    return model


def _fault(node: NodeProto) -> str | None:
    find = _FAULTS.get(node.op_type)
    return find(node, {each.name: each for each in node.attribute}) if find else None


def _attention_fault(node: NodeProto, given: Mapping[str, Any]) -> str | None:
    is_wrong = "is_causal" in given and given["is_causal"].i and any(node.input[4:5]) and any(node.output[3:4])
    return "causal Attention with a cache and its scores as an output" if is_wrong else None


def _resize_fault(node: NodeProto, given: Mapping[str, Any]) -> str | None:
    """It leaves those axes as they are."""
    keeps_ratio = "keep_aspect_ratio_policy" in given and given["keep_aspect_ratio_policy"].s != b"stretch"
    is_wrong = keeps_ratio and "axes" in given and min(given["axes"].ints, default=0) < 0
    return "Resize with negative axes and keep_aspect_ratio_policy" if is_wrong else None


def _recurrent_fault(node: NodeProto, given: Mapping[str, Any]) -> str | None:
    """It takes 0 for their alpha, and not the default of the op of that name."""
    names = {each.lower() for each in given["activations"].strings} if "activations" in given else set()
    is_wrong = "activation_alpha" not in given and not names.isdisjoint((b"affine", b"scaledtanh", b"thresholdedrelu"))
    return f"{node.op_type} with activations that lack activation_alpha" if is_wrong else None


def _pool_fault(node: NodeProto, given: Mapping[str, Any]) -> str | None:
    is_set = {name for name, each in given.items() if each.i}
    if "dilations" not in given or set(given["dilations"].ints) <= {1}:
        return None
    if "auto_pad" in given and given["auto_pad"].s.startswith(b"SAME"):
        return f"{node.op_type} with dilations and SAME padding"
    return f"{node.op_type} with dilations and ceil_mode" if {"ceil_mode", "count_include_pad"} <= is_set else None


_FAULTS = {
    "Attention": _attention_fault,
    "Resize": _resize_fault,
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool_fault),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent_fault),
}


def _is(node: NodeProto, *ops: str) -> bool:
    return node.op_type in ops and node.domain in _STANDARD and len(node.input) > 1 and len(node.output) > 0


def _integer_divisions(model: OnnxFile) -> dict[str, int]:
    """By its output, the element type of each division that could trap, or 0 if ONNX cannot infer it."""
    nodes = all_nodes(model.proto)
    stored = {each.name: each for graph in all_graphs(model.proto) for each in graph.initializer}
    for node in nodes:
        if node.op_type == "Constant" and node.attribute and node.output and node.attribute[0].HasField("t"):
            stored[node.output[0]] = node.attribute[0].t
    known = {name: each.data_type for name, each in stored.items()}
    for port in model.proto.graph.input:
        known[port.name] = port.type.tensor_type.elem_type
        stored.pop(port.name, None)  # A caller may give another value.
    makers = {node.output[0]: node for node in nodes if node.output and node.domain in _STANDARD}
    doubtful = [
        node
        for node in nodes
        if _is(node, *_DIVISIONS)
        and not _is_safe(stored.get(node.input[1]))
        and all(_plain_type(name, known, makers) in (0, *_TRAPPING_TYPES) for name in node.input)
    ]
    if not doubtful:
        return {}
    inferred = model.proto
    with suppress(Exception):
        inferred = model.inferred()
    types = {
        name: each.tensor_type.elem_type for graph in all_graphs(inferred) for name, each in types_in(graph).items()
    }
    found = {node.output[0]: max(types.get(name, 0) for name in (*node.input, *node.output)) for node in doubtful}
    return {name: code for name, code in found.items() if code in (0, *_TRAPPING_TYPES)}


def _plain_type(name: str, known: Mapping[str, int], makers: Mapping[str, NodeProto]) -> int:
    """A value's element type, where any float is `FLOAT`, or 0 if a short search does not show it."""
    for _ in range(_LONGEST_SEARCH):
        if name in known or (node := makers.get(name)) is None:
            break
        if node.op_type == "Cast":
            return next((each.i for each in node.attribute if each.name == "to"), 0)
        if node.op_type not in _KEEPING_TYPE or not node.input:
            return TensorProto.FLOAT if node.op_type in _FLOAT_OPS else 0
        name = node.input[0]
    return known.get(name, 0)


def _is_safe(divisor: TensorProto | None) -> bool:
    """Whether it is a stored integer tensor with no -1 in it."""
    if divisor is None or divisor.data_type not in _TRAPPING_TYPES or divisor.data_location == TensorProto.EXTERNAL:
        return False
    dtype, raw = np.dtype(_TRAPPING_TYPES[divisor.data_type]), divisor.raw_data
    return -1 not in [*divisor.int32_data, *divisor.int64_data, *np.frombuffer(raw, dtype, len(raw) // dtype.itemsize)]


def _adder(graph: GraphProto, at: int, numbers: Iterator[int]) -> Callable[..., str]:
    """A function that puts a node before the one that is now at `at`, and gives its output. Arrays become constants."""
    from onnx import helper, numpy_helper

    places = itertools.count(at)

    def add(op: str, *inputs: Any, label: str = "", **attributes: Any) -> str:
        names = [
            x if isinstance(x, str) else add("Constant", value=numpy_helper.from_array(np.array(x))) for x in inputs
        ]
        output = f"mstensor/guard_{next(numbers)}"
        graph.node.insert(next(places), helper.make_node(op, names, [output], f"{output}{label}", **attributes))
        return output

    return add


def _zeros_unless(is_fatal: str, expected: str, add: Callable[..., str]) -> str:
    """An index that is out of bounds where it is true."""
    index = add("Cast", is_fatal, to=TensorProto.INT64)
    return add("Gather", np.zeros(1, np.int64), index, label=f": expected {expected}")


def _refuse_empty(layer: NodeProto, add: Callable[..., str]) -> None:
    """Zeros make a reshape that keeps every length."""
    is_fatal = add("Equal", add("Shape", layer.input[0]), np.int64(_FATAL_LENGTHS[layer.op_type]))  # type: ignore[arg-type]
    zeros = _zeros_unless(is_fatal, f"inputs that leave the {layer.op_type} something to read", add)
    layer.input[0] = add("Reshape", layer.input[0], zeros)


def _refuse_no_pixels(norm: NodeProto, add: Callable[..., str]) -> None:
    """For pictures of up to three axes."""
    shape = add("Shape", norm.input[0])
    area = add("ReduceProd", add("Gather", shape, np.int64([2, -2, -1])), keepdims=0)  # type: ignore[arg-type]
    zero = _zeros_unless(add("Equal", area, np.int64(0)), f"inputs that leave the {_NORM} something to read", add)
    norm.input[0] = add("Reshape", norm.input[0], add("Mul", shape, zero))


def _refuse_overflow(division: NodeProto, add: Callable[..., str]) -> None:
    """For operands of any type. The least integer is the only number but 0 whose double is 0."""
    a, b = division.input
    dividend, double, divisor = (add("Cast", each, to=TensorProto.FLOAT) for each in (a, add("Add", a, a), b))
    half = np.float32(0.5)
    is_least = add("And", add("Less", dividend, np.float32(-(2**30))), add("Less", add("Abs", double), half))
    is_fatal = add("And", is_least, add("Less", add("Abs", add("Add", divisor, np.float32(1))), half))
    count = add("ReduceSum", add("Cast", is_fatal, to=TensorProto.FLOAT), keepdims=0)
    zero = _zeros_unless(count, "a quotient that fits its type, got the least integer divided by -1", add)
    lengths = add("Mul", add("Shape", b), zero)
    division.input[1] = add("Reshape", b, lengths)


def _divide_by_one(division: NodeProto, code: int, add: Callable[..., str]) -> None:
    """Where the divisor is -1, both operands change their sign. The least integer then wraps, as in our own ops."""
    number = _TRAPPING_TYPES[code]
    is_fatal = add("Cast", add("Equal", division.input[1], number(-1)), to=code)
    sign = add("Sub", number(1), add("Add", is_fatal, is_fatal))
    division.input[:] = [add("Mul", each, sign) for each in list(division.input)]
