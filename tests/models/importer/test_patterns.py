"""Written-out attention and quantised layers become one op, and what only looks like them keeps its meaning."""

import numpy as np
import pytest
from models.importer.running import (
    assert_as_in_onnx_runtime,
    assert_close,
    called,
    normal,
    opened,
    parsed,
    reference,
    tensors,
)

import mstensor as mst
from mstensor._models.importer.ops import written_attention

_PORTS = "float[b, h, s, w] q, float[b, h, w, t] k, float[b, h, t, w] v, float[b, 1, 1, t] mask, bool[s, t] seen"
_NUMBERS = {"two": 2, "zero": 0, "low": -100, "lowest": np.finfo(np.float32).min, "never": -np.inf}
FEED = {"q": normal(2, 3, 5, 4), "k": normal(2, 3, 4, 5), "v": normal(2, 3, 5, 4, seed=1), "mask": normal(2, 1, 1, 5)}
FEED["seen"] = np.tri(5, k=-1, dtype=bool)  # The first query sees no key.
_PLAIN = "p = MatMul(q, k) {} shares = Softmax(s)"

FUSED = {
    "bare": "s = MatMul(q, k) shares = Softmax(s)",
    "bert": _PLAIN.format("d = Div(p, two) s = Add(mask, d)"),
    "filled": _PLAIN.format("m = Mul(two, p) w = Where(seen, m, lowest) s = Add(w, mask)"),
    "filled_where_true": _PLAIN.format("a = Add(p, mask) s = Where(seen, lowest, a)"),
    "cast": "p = MatMul(q, k) s = Cast<to = 1>(p) e = Softmax<axis = 3>(s) shares = Dropout(e)",
    "distilbert": _PLAIN.format("z = Shape(p) e = Expand(seen, z) s = Where(e, lowest, p)"),
    "opt": _PLAIN.format("m = Where(seen, mask, never) a = Add(p, m) s = Max(a, lowest)"),
    "bart": _PLAIN.format(
        "r = Reshape(p, regrouped) m = Squeeze(mask, at1) a = Add(r, m) z = Shape(p) s = Reshape(a, z)"
    ),
    "torch": """r = Sqrt(two) a = Mul(q, r) b = Mul(k, r) p = MatMul(a, b) m = Where(seen, zero, never) s = Add(p, m)
        e = Softmax(s) n = IsNaN(e) shares = Where(n, zero, e)""",
}
WRITTEN = {
    "another_axis": "s = MatMul(q, k) shares = Softmax<axis = 2>(s)",
    "a_fill_that_counts": _PLAIN.format("s = Where(seen, p, low)"),
    "a_tensor_as_factor": _PLAIN.format("s = Mul(p, mask)"),
    "a_scaled_mask": _PLAIN.format("a = Add(p, mask) s = Mul(a, two)"),
    "a_mask_that_adds_axes": "p = MatMul(q, k) m = Unsqueeze(mask, at1) s = Add(p, m) shares = Softmax(s)",
    "a_reshape_of_rows": _PLAIN.format("r = Reshape(p, long_rows) a = Add(r, mask) z = Shape(p) s = Reshape(a, z)"),
    "a_cast_that_rounds": _PLAIN.format("i = Cast<to = 6>(p) s = Cast<to = 1>(i)"),
    "scores_that_are_read_again": "s = MatMul(q, k) e = Softmax(s) shares = Add(e, s)",
}


def model_of(text):
    numbers = {name: np.float32(each) for name, each in _NUMBERS.items()}
    return parsed(
        f"g ({_PORTS}) => (y) {{ {text} y = MatMul(shares, v) }}",
        at1=[1],
        regrouped=[3, 2, 0, -1],
        long_rows=[2, 1, 15, 5],
        **numbers,
    )


@pytest.fixture
def fused(monkeypatch):
    calls, function = [], written_attention.attention
    monkeypatch.setattr(
        written_attention, "attention", lambda *arguments: calls.append(arguments) or function(*arguments)
    )
    return calls


@pytest.mark.parametrize("name", [*FUSED, *WRITTEN])
def test_gives_what_onnx_runtime_gives(name, fused):
    assert_as_in_onnx_runtime(model_of((FUSED | WRITTEN)[name]), FEED)
    assert bool(fused) == (name in FUSED)


@pytest.mark.parametrize("name", ["filled", "distilbert"])
def test_a_filled_score_does_not_depend_on_its_key(name):
    keys, seen = FEED["k"].copy(), np.tile(np.arange(5) < 3, (5, 1))
    keys[..., 3:], seen[0] = (np.nan, np.inf), False
    feed = FEED | {"k": keys, "seen": seen if name == "filled" else ~seen}
    assert np.isfinite(reference(model_of(FUSED[name]), feed)[0]).all()
    assert_as_in_onnx_runtime(model_of(FUSED[name]), feed)


def test_a_query_whose_scores_are_all_filled_has_no_gradient():
    program, feed = opened(model_of(FUSED["filled"]), "cpu"), tensors(FEED, "cpu")
    slopes = mst.grad(lambda q: (program(feed | {"q": q})["y"] ** 2).sum())(feed["q"]).numpy()
    assert not slopes[:, :, 0].any()
    assert slopes[:, :, 2:].all()


def test_the_shares_can_be_an_output(fused):
    model = model_of(FUSED["bert"])
    found = called(opened(model, "cpu", outputs=["y", "shares"]), FEED)
    model.graph.output.add(name="shares")
    assert_close(found, reference(model, FEED))
    assert not fused


# The layer, the shapes of its operands, the axis of the weights' scales, and the zero points.
LAYERS = [
    ("Conv<pads = [1, 0, 2, 1], strides = [2, 1]>(a, b, bias)", (2, 8, 5, 5), (6, 8, 3, 3), 0, np.uint8(9), 0),
    ("Conv<pads = [1, 1], group = 2>(a, b, bias)", (1, 8, 7), (6, 4, 3), 0, np.int8(-128), 0),
    ("Conv<pads = [1, 1, 1, 1]>(a, b)", (1, 4, 5, 5), (6, 4, 3, 3), 0, np.int8(5), 3),
    ("Conv(a, b)", (1, 4, 5, 5), (4, 4, 3, 3), 1, np.uint8(0), 0),
    ("MatMul(a, b)", (2, 3, 7), (7, 6), -1, np.uint8(9), 2),
    ("MatMul(a, b)", (3, 6), (6, 6), 0, np.uint8(9), 0),
    ("Gemm<transB = 1, alpha = 0.5>(a, b, bias)", (3, 6), (6, 6), 0, np.int8(-3), 0),
    ("Gemm<transA = 1, transB = 1>(a, b)", (6, 3), (6, 6), 1, np.int8(-3), 0),
]


@pytest.mark.parametrize(("layer", "shape", "kernels", "axis", "zero", "weight_zero"), LAYERS)
def test_a_layer_on_dequantised_operands_gives_the_float_result(layer, shape, kernels, axis, zero, weight_zero):
    model = parsed(
        f"""g (float{list(shape)} x) => (y) {{
            q = QuantizeLinear(x, scale, zero)
            a = DequantizeLinear(q, scale, zero)
            b = DequantizeLinear<axis = {axis}>(w, scales, zeros)
            y = {layer}
        }}""",
        scale=np.float32(1 / 32),
        zero=zero,
        w=(normal(*kernels) * 30).astype(np.int8),
        bias=normal(6),
        scales=abs(normal(kernels[axis])) / 50,
        zeros=np.full(kernels[axis], weight_zero, np.int8),
    )
    assert_as_in_onnx_runtime(model, {"x": normal(*shape)})
