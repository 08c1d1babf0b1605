"""Models for the tests of both languages, and what ONNX Runtime itself makes of the pretrained one."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from huggingface_hub import hf_hub_download

from tests.vision.shapes import Graph


def parsed(text, opset=17, **weights):
    """A model from a graph in ONNX's syntax, less its name, and from its larger weights."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in weights.items())
    return model.SerializeToString()


def perceptron(width=48):
    """Two layers, of which the first has a weight that is large enough to stay in its file. And those weights."""
    random = np.random.default_rng(0)
    shapes = {"w1": (32, width), "b1": (width,), "w2": (width, 3)}
    weights = {name: random.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
    text = "(float[n,32] x) => (float[n,3] y) { p = Gemm(x, w1, b1)  hidden = Tanh(p)  y = MatMul(hidden, w2) }"
    return parsed(text, **weights), weights


def only_for_onnx_runtime():
    """It has an op that our engine lacks, and gives 2 * (x + 1)."""
    text = "(float[n,2] x) => (float[n,2] y) { y = ai.onnx.ml.Scaler<offset=[-1.0], scale=[2.0]>(x) }"
    return parsed(text)


def endless():
    """It turns as often as it is told to."""
    text = """(int64 turns) => (float[64] y) <bool go = {1}> {
        y = Loop(turns, go, start) <body = step (int64 i, bool c, float[64] a) => (bool d, float[64] b) {
            d = Identity(c)  b = Cos(a)
        }>
    }"""
    return parsed(text, start=np.zeros(64, np.float32))


def as_array(name, arguments):
    """One of these models, for Java."""
    return np.frombuffer(globals()[name](*arguments), np.uint8)


def write_with_weights_beside(text, folder):
    model = onnx.load_from_string(parsed(text))
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, Path(folder, "model.onnx"), save_as_external_data=True, location="weights", size_threshold=0)


def scaler():
    """Multiplies any number of rows by a factor. Its second output's shape depends on the values."""
    op = Graph()
    op("Mul", "x", op("Cast", "factor", to=onnx.TensorProto.FLOAT), name="scaled")
    op("NonZero", "scaled", name="positive")
    inputs = [("x", "float32", ["rows", 2]), ("factor", "int64", [1])]
    return op.model(inputs, [("scaled", "float32", ["rows", 2]), ("positive", "int64", [2, None])], purpose="test")


def scaler_bytes():
    return np.frombuffer(scaler(), np.uint8)


def minilm_file(name):
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", name)


def minilm_reference(ids, rows):
    """The hidden states for rows of token ids that are padded with 0, and their means over the real tokens."""
    ids = ids.reshape(rows, -1)
    mask = (ids != 0).astype(np.int64)
    session = onnxruntime.InferenceSession(minilm_file("onnx/model.onnx"))
    (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    means = [state[real == 1].mean(axis=0) for state, real in zip(states, mask, strict=True)]
    return states, np.array(means)


def minilm_ids(sentences):
    """Rows of token ids, padded with 0, for sentences of lower-case words that are each one token."""
    vocabulary = json.loads(Path(minilm_file("tokenizer.json")).read_bytes())["model"]["vocab"]
    rows = [[vocabulary[word] for word in ["[CLS]", *each.split(), "[SEP]"]] for each in sentences]
    return np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows], np.int64)


def node_named():
    """A model whose two outputs come from the node `halves`."""
    op = Graph()
    op.nodes.append(onnx.helper.make_node("Split", ["x"], ["first", "second"], name="halves"))
    outputs = [(name, "float32", [1]) for name in ("first", "second")]
    return np.frombuffer(op.model([("x", "float32", [2])], outputs), np.uint8)


def large_ports():
    """A model with 4.9 MB going in and as much coming out."""
    op = Graph()
    op("Neg", "x", name="y")
    return np.frombuffer(op.model(*[[(name, "float32", [1, 3, 640, 640])] for name in "xy"]), np.uint8)
