"""What ONNX Runtime by itself gets wrong, or ends the process on."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from models.lite.op_cases import RECORDED
from models.lite.writing import write
from models.onnx_models import parsed

import mstensor as mst
from mstensor._models.lite import flatbuffer
from mstensor._models.providers import CPU


def recurrent(op, gates):
    """Batch first, as exporters leave it, and with a cache that is put before the steps."""
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
    f (float[b,c,1] cache, float[b,s,1] x) => (float[t,1,b,1] y)
    <float[1,{gates},1] w = {{{",".join("1" * gates)}}}> {{
        all = Concat<axis=1>(cache, x)
        steps = Transpose<perm=[1,0,2]>(all)
        y = {op}<hidden_size=1>(steps, w, w)
    }}"""
    return mst.Model(onnx.parser.parse_model(text).SerializeToString(), device="cpu")


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(("op", "gates", "shape"), [("GRU", 3, (0, 2)), ("GRU", 3, (2, 0)), ("LSTM", 4, (0, 2))])
def test_a_recurrent_layer_with_nothing_to_read_is_refused(op, gates, shape):
    with pytest.raises(ValueError, match=f"leave the {op} something to read"):
        recurrent(op, gates).predict([ones(*shape, 1)] * 2)


def test_an_empty_cache_is_no_empty_layer():
    model = recurrent("GRU", 3)
    with_cache, without = (model.predict([ones(1, n, 1), ones(1, 3 - n, 1)])[0] for n in (1, 0))
    np.testing.assert_array_equal(without.numpy(), with_cache.numpy())


def test_a_lite_file_that_declares_an_empty_sequence():
    root = flatbuffer.read(RECORDED["gru"].bytes())
    root["allTensors"][0]["dims"][0] = 0
    # An older ONNX Runtime meets the guard while it folds constants, and then does not name its node.
    with pytest.raises(ValueError, match=r"leave the GRU something to read|can run in .* out of data bounds"):
        mst.Model(write(root), device="cpu").predict()


def test_an_empty_layer_behind_a_value_and_within_a_branch_is_refused():
    text = """(float[s,2,1] x, bool[2] wanted, bool flag) => (float[s,1,b,1] y) <float[1,3,1] w = {1,1,1}> {
        some = Compress<axis=1>(x, wanted)
        y = If(flag) <
            then_branch = a () => (float[s,1,b,1] z) { z = GRU<hidden_size=1>(some, w, w) },
            else_branch = b () => (float[s,1,b,1] z) { z = GRU<hidden_size=1>(x, w, w) }>
    }"""
    model = mst.Model(parsed(text), device="cpu")
    with pytest.raises(ValueError, match="leave the GRU something to read"):
        model.predict([ones(3, 2, 1), [False, False], True])
    assert model.predict([ones(3, 2, 1), [False, True], True])[0].shape == (3, 1, 1, 1)


@pytest.mark.parametrize("provider", ["CPUExecutionProvider", "mstensor"])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_least_integer_divided_by_minus_one_wraps(dtype, provider):
    least = int(np.iinfo(dtype).min)
    text = f"""({dtype}[4] a, {dtype}[4] b) => ({dtype}[4] q, {dtype}[4] r, {dtype}[4] c) <{dtype} k = {{-1}}> {{
        inner = Identity(b)  q = Div(a, inner)  r = Mod(a, inner)  c = Div(a, k)
    }}"""
    model = mst.Model(parsed(text), device="cpu", providers=provider)
    found = model.predict([np.array([least, 7, -7, least], dtype), np.array([-1, -1, 2, 2], dtype)])
    assert [each.tolist() for each in found] == [[least, -7, -3, least // 2], [0, 0, 1, 0], [least, -7, 7, least]]


@pytest.mark.parametrize(("provider", "device"), [(CPU, "cpu"), ("mstensor", "cpu"), ("mstensor", "gpu")])
@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod=1>"])
def test_an_integer_divided_by_zero_is_refused(op, provider, device):
    file = parsed(f"(int32[2] a, int32[2] b) => (int32[2] y) {{ y = {op}(a, b) }}")
    model = mst.Model(file, device=device, providers=provider)
    with pytest.raises(ValueError, match="by zero"):
        model.predict([np.int32([7, 7]), np.int32([1, 0])])[0].numpy()
    assert model.predict([np.int32([7, 7]), np.int32([2, 7])])[0].tolist() == ([3, 1] if op == "Div" else [1, 0])


@pytest.mark.parametrize("dtype", ["int32", "int64", "float"])
def test_a_division_whose_type_only_onnx_runtime_knows(dtype):
    text = f"""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    f ({dtype}[2] a, {dtype}[2] b) => (double[1,2] y) <int32 axis = {{0}}> {{
        c = com.microsoft.ExpandDims(a, axis)  d = com.microsoft.ExpandDims(b, axis)  q = Div(c, d)  y = Cast<to=11>(q)
    }}"""
    model = mst.Model(onnx.parser.parse_model(text).SerializeToString(), device="cpu", providers=CPU)
    least, number = -(2**63) if dtype == "int64" else -(2**31), dtype.replace("float", "float32")
    a = np.array([least, 6], number)
    assert model.predict([a, np.array([2, -1], number)])[0].tolist() == [[least / 2, -6]]
    if dtype == "float":
        assert model.predict([a, np.array([-1, 2], number)])[0].tolist() == [[-least, 3]]
    else:
        with pytest.raises(ValueError, match="the least integer divided by -1"):
            model.predict([a, np.array([-1, 2], number)])


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_our_engine_normalises_rows_whose_squares_overflow(op):
    file = parsed(f"(float[2] x) => (float[2] y) <float[2] w = {{1, 2}}> {{ y = {op}(x, w) }}", opset=23)
    (y,) = mst.Model(file, device="cpu", providers="mstensor").predict(np.float32([1e30, -1e30]))
    assert y.tolist() == pytest.approx([1, -2])


@pytest.mark.parametrize("opset", [7, 21])
def test_an_instance_norm_refuses_a_picture_without_pixels(opset):
    text = "(float[b,1,h,w] x) => (float[b,1,h,w] y) { y = InstanceNormalization(x, s, s) }"
    model = mst.Model(parsed(text, opset=opset, s=np.float32([1])), device="cpu", providers=CPU)
    np.testing.assert_allclose(model.predict(np.float32([[[[1, 3]]]]))[0].numpy(), [[[[0, 2]]]], atol=1e-4)
    assert model.predict(ones(0, 1, 2, 2))[0].shape == (0, 1, 2, 2)
    for shape in (1, 1, 0, 2), (1, 1, 2, 0):
        with pytest.raises(ValueError, match="leave the InstanceNormalization something to read"):
            model.predict(ones(*shape))


def test_a_division_within_a_function_is_guarded_too():
    text = """<ir_version: 9, opset_import: ["" : 17, "own" : 1]>
    f (int32[1] a, int32[1] b) => (int32[1] q) { q = own.ratio(a, b) }
    <domain: "own", opset_import: ["" : 17]> ratio (x, y) => (z) { z = Div(x, y) }"""
    model = mst.Model(onnx.parser.parse_model(text).SerializeToString(), device="cpu")
    assert model.predict([np.int32([-(2**31)]), np.int32([-1])])[0].tolist() == [-(2**31)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_our_engine_takes_a_file_that_onnx_runtime_runs_wrongly():
    pool = 'AveragePool<auto_pad="SAME_LOWER", dilations=[2], kernel_shape=[3], strides=[2]>'
    file = parsed(f"(float[1,1,6] x) => (float[1,1,n] y) {{ y = {pool}(x) }}", opset=22)
    model = mst.Model(file, device="cpu")
    # The windows are (pad, 1, 3), (1, 3, 5) and (3, 5, pad).
    assert model.predict(np.float32([[[1, 2, 3, 4, 5, 6]]]))[0].tolist() == [[[2, 3, 4]]]
    assert model.providers == ["mstensor"]
    with pytest.raises(ValueError, match="wrong values for AveragePool with dilations"):
        mst.Model(file, providers="CPUExecutionProvider")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_resize_keeps_the_aspect_ratio_of_negative_axes():
    resize = 'Resize<axes=[-2, -1], keep_aspect_ratio_policy="not_larger">(x, "", "", sizes)'
    file = parsed(f"(float[1,1,1,2] x) => (float[1,1,h,w] y) {{ y = {resize} }}", opset=19, sizes=np.int64([2, 9]))
    assert mst.Model(file, device="cpu").predict(np.float32([[[[1, 2]]]]))[0].tolist() == [[[[1, 1, 2, 2]] * 2]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_recurrent_layers_activation_has_its_default_alpha():
    layer = 'RNN<hidden_size=1, activations=["ThresholdedRelu"]>(x, w, w)'
    file = parsed(f"(float[1,2,1] x) => (float[1,1,2,1] y) {{ y = {layer} }}", w=np.ones((1, 1, 1), np.float32))
    assert mst.Model(file, device="cpu").predict(np.float32([[[0.5], [2]]]))[0].numpy().ravel().tolist() == [0, 2]


def test_our_engine_takes_a_file_that_onnx_runtime_has_no_kernel_for():
    model = mst.Model(parsed("(double[1] x) => (double[1] y) { y = Acosh(x) }"), device="cpu")
    assert model.predict(np.array([2.0]))[0].tolist() == pytest.approx([np.arccosh(2)])


def test_products_of_bytes_do_not_saturate():
    text = "(uint8[4,64] x) => (int32[4,16] y) { y = MatMulInteger(x, w) }"
    model = mst.Model(parsed(text, w=np.full((64, 16), 127, np.int8)), device="cpu")
    assert np.unique(model.predict(np.full((4, 64), 255, np.uint8))[0].numpy()).tolist() == [64 * 255 * 127]


def in_ort_format(text, folder):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path := folder / "model.ort"), 4
    onnxruntime.InferenceSession(parsed(text, opset=19), options, [CPU])
    return path


def test_an_ort_file_gets_the_guards(tmp_path):
    path = in_ort_format("(int32[n] a, int32[n] b) => (int32[n] q) { q = Div(a, b) }", tmp_path)
    for source in path, path.read_bytes():
        (quotient,) = mst.Model(source, device="cpu").predict([np.int32([-(2**31), 7]), np.int32([-1, 2])])
        assert quotient.tolist() == [-(2**31), 3]
    text = "(float[s,b,1] x) => (float[s,1,b,1] y) <float[1,3,1] w = {1,1,1}> { y = GRU<hidden_size=1>(x, w, w) }"
    with pytest.raises(ValueError, match="leave the GRU something to read"):
        mst.Model(in_ort_format(text, tmp_path), device="cpu").predict([ones(2, 0, 1)])


def test_an_ort_file_that_would_give_wrong_values_is_refused(tmp_path):
    text = """(float[1,1,n] x) => (float[1,1,m] y) {
        y = AveragePool<kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER">(x)
    }"""
    with pytest.raises(ValueError, match="wrong values for AveragePool with dilations"):
        mst.Model(in_ort_format(text, tmp_path), device="cpu")
