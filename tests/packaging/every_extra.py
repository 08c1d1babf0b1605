"""Runs inside a full runtime, and puts each of its packages to the use that mstensor has for it."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import mstensor as mst
from mstensor._base.extras import require
from mstensor._models.providers import onnx_runtime


def pictures(folder):
    for suffix in "png", "jpg", "webp", "tiff":
        require("PIL.Image", "vision").new("RGB", (30, 20), (200, 100, 50)).save(path := folder / f"flat.{suffix}")
        tensor, _ = mst.vision.preprocess(path, 64, device="cpu")
        np.testing.assert_allclose(tensor.numpy()[0, :, 32, 32] * 255, [200, 100, 50], atol=3)
    assert require("yaml", "vision").safe_load("names: [cat]") == {"names": ["cat"]}


def models(folder):
    text = '<ir_version: 8, opset_import: ["" : 17]> negate (float[1] x) => (float[1] y) { y = Neg(x) }'
    (path := folder / "negate.onnx").write_bytes(require("onnx.parser", "model").parse_model(text).SerializeToString())
    with mst.Model(path, device="cpu") as model:
        assert model.predict(mst.tensor([2.0]))[0].tolist() == [-2]
    library = require("onnxruntime_ep_webgpu", "model").get_library_path()
    onnx_runtime().register_execution_provider_library("webgpu", library)


def weights_and_words(folder):
    mst.save_weights(folder / "net.safetensors", {"w": mst.tensor([1.0, 2.0])})
    assert mst.load_weights(folder / "net.safetensors")["w"].tolist() == [1, 2]
    words = {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "green": 1, "tea": 2}}
    stored = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(stored))
    assert mst.Tokenizer(folder).encode(["green tea tea"], 2)["input_ids"].tolist() == [[1, 2]]


def native_kernels(folder):
    x = np.linspace(-4, 4, 100_000, dtype=np.float32)
    result = mst.compile(lambda x: mst.tanh(x * x) + mst.exp(x))(mst.tensor(x, device="cpu"))
    np.testing.assert_allclose(result.numpy(), np.tanh(x * x) + np.exp(x), rtol=1e-5)
    assert "mstensor._backends.cpu.native.jit" in sys.modules


def check():
    """Returns how many uses worked."""
    with tempfile.TemporaryDirectory() as folder:
        return len([use(Path(folder)) for use in (pictures, models, weights_and_words, native_kernels)])
