"""One op at a time, against the real Lite's recorded outputs or against NumPy."""

import re

import numpy as np
import pytest
from models.lite.op_cases import COMPUTED, IMAGE, RECORDED, X, recurrent
from models.lite.running import HERE, assert_close, predicted
from models.lite.writing import Sketch, one, stored

from mstensor._models.lite import translate
from mstensor._models.lite.ops import RULES
from mstensor._models.providers import onnx_runtime

with np.load(HERE / "op_cases.npz") as _arrays:
    CASES = {
        **{name: (each, [_arrays[f"{name}/{n}"] for n in range(len(each.outputs))]) for name, each in RECORDED.items()},
        **{name: (sketch, [expected]) for name, (sketch, expected) in COMPUTED.items()},
    }


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("is_free", [False, True], ids=["declared", "free"])
def test_op(name, is_free):
    sketch, expected = CASES[name]
    shapes = {key: [None] * array.ndim for key, array in sketch.feed.items() if is_free and array.ndim > 1}
    session = onnx_runtime().InferenceSession(translate(sketch.bytes(), shapes=shapes).onnx)
    assert_close(session.run(None, sketch.feed), expected)


@pytest.mark.parametrize(
    "name", [name for name, (sketch, _) in CASES.items() if next(iter(sketch.feed.values())).ndim > 2]
)
def test_an_op_gives_the_same_after_a_transpose(name):
    """A transpose moves no data until it must, so each rule meets operands that lie in another order."""
    plain, expected = CASES[name]
    first, (key, array) = plain.inputs[0], next(iter(plain.feed.items()))
    order = np.roll(range(array.ndim), 1)
    sketch = Sketch(list(plain.tensors), feed={k: v for k, v in plain.feed.items() if k != key})
    sketch.add("Transpose", np.ascontiguousarray(array.transpose(order)), stored(np.argsort(order).tolist()))
    sketch.nodes = [{**sketch.nodes[0], "outputIndex": [first]}, *plain.nodes]
    sketch.inputs, sketch.outputs = [*sketch.inputs, *plain.inputs[1:]], plain.outputs
    assert_close(predicted(sketch.bytes(), sketch.feed), expected)


def test_an_lstm_takes_flat_states():
    flat, shaped = (recurrent("LSTM", 4, 2, 2, flat=each) for each in (True, False))
    assert_close(predicted(flat.bytes(), flat.feed), predicted(shaped.bytes(), shaped.feed), 0)


def test_float16_ports_stay_float16():
    sketch = one("Softmax", X.astype(np.float16), axis=[1], results=["float16"])
    (result,) = predicted(sketch.bytes(), sketch.feed)
    assert result.dtype == np.float16
    assert_close([result], [np.exp(X) / np.exp(X).sum(1, keepdims=True)], 2e-3)


def test_uint8_ports_are_quantised():
    def port(scale, zero_point):
        return {"dataType": 37, "quantParams": [{"scale": scale, "zeroPoint": zero_point}]}

    sketch, cells = Sketch(), np.arange(256, dtype=np.uint8)
    sketch.add("Abs", sketch.input(cells, **port(0.5, 128)), results=[port(0.25, 10)])
    (result,) = predicted(sketch.bytes(), sketch.feed)
    np.testing.assert_array_equal(result, (abs(cells - 128.0) * 2 + 10).clip(max=255).astype(np.uint8), strict=True)
    assert translate(sketch.bytes()).inputs[0].quantization.params[0].zero_point == 128


def test_ports_may_share_a_name_or_a_tensor():
    sketch = one("Split", IMAGE, output_num=2, results=[{"dataType": 43, "name": "t0"}] * 2)
    sketch.outputs = [*sketch.outputs, sketch.outputs[0], *sketch.inputs]
    assert [port.name for port in translate(sketch.bytes()).outputs] == ["t0"] * 4
    assert_close(predicted(sketch.bytes(), sketch.feed), [IMAGE[:1], IMAGE[1:], IMAGE[:1], IMAGE], 0)


def test_the_manual_lists_every_op():
    page = (HERE.parents[2] / "docs" / "reference" / "model-files.md").read_text("utf-8")
    rows = re.findall(r"^\| [^|]+ \| (.*) \|$", page.partition("## Ops")[2].partition("## Results")[0], re.MULTILINE)
    assert {op for row in rows[1:] for op in row.split(", ")} == set(RULES)


def test_log1p_at_the_ends_of_its_range():
    sketch = one("Log1p", x := np.float32([np.inf, -np.inf, np.nan, -1, 1e-20, 1e30]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(predicted(sketch.bytes(), sketch.feed)[0], np.log1p(x), 1e-6)
