"""Models for the tests of both languages, and what ONNX Runtime itself makes of the pretrained one."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

from tests.vision.shapes import Graph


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
