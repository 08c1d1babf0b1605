import copy
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import mstensor as mst
from mstensor import QuantParam


def run_onnx(op, x, params, axis):
    levels = np.int8 if params[0].num_bits <= 8 else np.int16
    shape = () if axis is None else (-1,)
    feeds = {
        "x": x,
        "scale": np.float32([each.scale for each in params]).reshape(shape),
        "zero": levels([each.zero_point for each in params]).reshape(shape),
    }
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feeds.items()
    ]
    node = helper.make_node(op, list(feeds), ["y"], axis=axis or 0)
    graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def assert_agrees_with_onnx(x, q, axis):
    half = 2 ** (q.quant_params[0].num_bits - 1)
    expected = run_onnx("QuantizeLinear", x, q.quant_params, axis).clip(-half, half - 1)
    assert_array_equal(q.numpy(), expected, strict=True)
    real = run_onnx("DequantizeLinear", expected, q.quant_params, axis)
    assert_array_equal(mst.dequantize(q).numpy(), real, strict=True)


@pytest.mark.parametrize("bits", range(2, 17))
def test_ties_their_neighbours_and_saturation_agree_with_onnx(device, bits):
    fallbacks = mst.stats().host_fallbacks
    for scale in (0.25, 0.1, 3e-5):
        ties = np.float32((np.arange(-(2**bits), 2**bits) + 0.5) * scale)
        x = np.concatenate([ties, np.nextafter(ties, 1e9), np.nextafter(ties, -1e9), np.float32([np.inf, -3e38])])
        q = mst.quantize(mst.tensor(x, device=device), QuantParam(bits, -1, scale))
        assert str(q.device).startswith(device)
        assert_agrees_with_onnx(x, q, None)
    assert mst.stats().host_fallbacks == fallbacks


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("bits", [2, 8, 16])
def test_calibration_follows_nnrt(device, axis, bits):
    x = np.random.default_rng(bits).normal(1, 2, (3, 4, 5)).astype("f4")
    q = mst.quantize(mst.tensor(x, device=device), axis=axis, num_bits=bits)
    slices = [x] if axis is None else np.moveaxis(x, axis, 0)
    for param, part in zip(q.quant_params, slices, strict=True):
        low, high = min(float(part.min()), 0), max(float(part.max()), 0)
        scale = (high - low) / (2**bits - 1)
        assert param == QuantParam(bits, round(-(2 ** (bits - 1)) - low / scale), scale)
    assert_agrees_with_onnx(x, q, axis)


def test_constant_zero_and_tiny_rows(device):
    x = np.float32([[0, 0], [5, 5], [-5, -5], [1e-44, 0]])
    q = mst.quantize(mst.tensor(x, device=device), axis=0)
    assert q.quant_params[:3] == (QuantParam(8, 0, 0), QuantParam(8, -128, 5 / 255), QuantParam(8, 127, 5 / 255))
    assert q.tolist()[:3] == [[0, 0], [127, 127], [-128, -128]]
    np.testing.assert_allclose(mst.dequantize(q).numpy(), x, rtol=1e-6, atol=1e-38)


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0,), None), ((0, 2), 0), ((0, 2), 1), ((3,), 0)])
def test_small_shapes(device, shape, axis):
    q = mst.quantize(mst.zeros(shape, device=device), axis=axis)
    assert_array_equal(mst.dequantize(q).numpy(), np.zeros(shape, "f4"), strict=True)


@pytest.mark.parametrize("real", ["float16", "float32", "float64"])
def test_every_float_type_with_nan_and_scale_zero(device, real):
    t = mst.tensor([np.nan, np.inf, 2049.0, 1.25], real, device=device)
    assert mst.quantize(t, QuantParam(16, 3, 0.5)).tolist() == [3, 32767, int(t.tolist()[2]) * 2 + 3, 5]
    assert mst.quantize(t, QuantParam(8, 3, 0)).tolist() == [3] * 4


def test_graph_mode_fuses_a_round_trip():
    t = mst.tensor([0.26, -1.0], device="gpu")
    with mst.graph_mode():
        real = mst.dequantize(mst.quantize(t * 2, QuantParam(8, 0, 0.5)))
        assert mst.quantize(t * 255).quant_params[0].scale == pytest.approx(1.26)
    before = mst.stats().gpu_dispatches
    assert real.evaluate().tolist() == [0.5, -2]
    assert mst.stats().gpu_dispatches == before + 1


def test_parameters_travel(device):
    x = np.random.default_rng(0).normal(size=(2, 3, 3, 3)).astype("f4")
    q = mst.quantize(mst.tensor(x, device=device), axis=1)
    real = mst.dequantize(q).numpy()
    for moved in (q.to("cpu"), q.to("gpu"), pickle.loads(pickle.dumps(q)), copy.copy(q), q.evaluate(), mst.share(q)):
        assert moved.quant_params == q.quant_params
        assert_array_equal(mst.dequantize(moved).numpy(), real)
    nhwc = mst.dequantize(q.convert_layout("NHWC"))
    assert nhwc.layout == "NHWC"
    assert_array_equal(nhwc.numpy(), real.transpose(0, 2, 3, 1))
    assert_array_equal(mst.dequantize(q.reshape(2, 3, 9)).numpy(), real.reshape(2, 3, 9))


UNIT = QuantParam(8, 0, 1.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: QuantParam(1, 0, 1.0), "2 to 16, got 1"),
        (lambda t: QuantParam(8, 128, 1.0), "-128 to 127"),
        (lambda t: QuantParam(8, 0.5, 1), "integer zero_point"),
        (lambda t: QuantParam(8, 0, -1.0), "scale of 0 or more"),
        (lambda t: QuantParam(8, 0, np.nan), "scale of 0 or more"),
        (lambda t: mst.quantize(t, num_bits=17), "2 to 16, got 17"),
        (lambda t: mst.quantize(t, axis=2), "-2 to 1"),
        (lambda t: mst.quantize(t, [UNIT] * 2), "axis"),
        (lambda t: mst.quantize(t, [], axis=0), "got 0"),
        (lambda t: mst.quantize(t, (8, 0, 1.0)), "got int"),
        (lambda t: mst.quantize(t, [UNIT] * 2, axis=1), "expected 3.*got 2"),
        (lambda t: mst.quantize(t, [UNIT, QuantParam(4, 0, 1.0)], axis=0), r"\[4, 8\]"),
        (lambda t: mst.quantize(t * np.nan), "finite"),
        (lambda t: mst.quantize(t * np.inf), "finite"),
        (lambda t: mst.quantize(t.astype("int8")), "float.*int8"),
        (mst.dequantize, "quant_params"),
    ],
)
def test_refusals(device, call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call(mst.ones((2, 3), device=device))
