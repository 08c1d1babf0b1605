"""Models on ONNX Runtime's WebGPU provider, which refuses Mesa 22. `make test` runs this file under Mesa 26."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from models import profiles
from models.onnx_models import only_for_onnx_runtime, parsed
from models.recorded import INDEX, arrays, assert_recorded, model_file
from support import on_the_adapter, run_python
from vision.shapes import Graph

import mstensor as mst
from mstensor._models.sources import as_source
from mstensor._models.webgpu_faults import with_workarounds

WEBGPU = "WebGpuExecutionProvider"
PLUG_IN = {"device": "gpu", "providers": [WEBGPU, "CPUExecutionProvider"]}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("sample", INDEX)
def test_sample(sample, tmp_path):
    profiles.start(tmp_path)
    try:
        model = mst.Model(model_file(sample), **PLUG_IN)
        outputs = model.predict(arrays(sample, "in"))
    finally:
        ran_on = profiles.providers_of_heavy_ops()
    assert_recorded(sample, outputs)
    assert model.providers[0] == WEBGPU
    assert ran_on == [WEBGPU] * any(word in INDEX[sample]["ops"] for word in ("Conv", "MatMul", "FullConnection"))


def weight(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("op_type", "shape", "inputs", "attributes"),
    [
        ("Conv", (1, 4, 5, 5), [weight(4, 4, 3, 3), ""], {}),
        ("Conv", (1, 6, 5, 5), [weight(4, 6, 3, 3)], {}),
        ("Conv", (1, 9, 5, 5), [weight(8, 9, 3, 3)], {}),
        ("Conv", (1, 4, 5, 5), [weight(12, 2, 3, 3)], {"group": 2}),
        ("Conv", (1, 4, 3, 3), [weight(4, 4, 3, 3)], {"pads": [0, 0, 0, 1]}),
        ("Conv", (1, 4, 2, 2), [weight(4, 4, 2, 2)], {"auto_pad": "SAME_UPPER"}),
        ("Conv", (1, 4, 3, 3), [weight(4, 4, 1, 1)], {"pads": [0, 0, 1, 1]}),
        ("ConvTranspose", (1, 12, 4, 5), [weight(12, 1, 4, 2)], {"group": 3}),
        ("Slice", (2, 2, 2, 8), [[6], [0], [3], [-2]], {}),
    ],
)
def test_what_the_plug_in_gets_wrong_by_itself(op_type, shape, inputs, attributes):
    op, x = Graph(), weight(*shape).astype(np.float32)
    op("Neg", op(op_type, "x", *inputs, **attributes), name="y")
    onnx_bytes = op.model([("x", "float32", shape)], [("y", "float32", [None] * 4)])
    model = mst.Model(onnx_bytes, **PLUG_IN)
    assert model.providers[0] == WEBGPU
    (expected,) = onnxruntime.InferenceSession(onnx_bytes, providers=["CPUExecutionProvider"]).run(None, {"x": x})
    np.testing.assert_allclose(model.predict(x)[0].numpy(), expected, atol=1e-4)


def test_a_model_that_fails_only_there_moves_to_the_cpu():
    op, shape = Graph(), (1, 2, 2, 2, 2)
    op("Conv", "x", np.ones((2, 1, 2, 2, 2)), group=2, name="y")
    model = mst.Model(op.model([("x", "float32", shape)], [("y", "float32", [1, 2, 1, 1, 1])]), **PLUG_IN)
    with pytest.raises(TypeError, match="float32"):
        model.predict(np.ones(shape))
    assert model.providers[0] == WEBGPU
    with pytest.warns(RuntimeWarning, match="on the CPU.*grouped"):
        assert model.predict(np.ones(shape, np.float32))[0].flatten().tolist() == [8, 8]
    assert model.providers == ["CPUExecutionProvider"]


@pytest.mark.parametrize("sample", ["mobilenetv2", "resnet", "yolov5"])
def test_usual_networks_keep_the_fast_layout(sample):
    _, options = with_workarounds(as_source(model_file(sample)).translated().file)
    assert options == {"preferredLayout": "NHWC"}


def test_an_onnx_file_with_its_weights_beside_it(tmp_path):
    op, factors = Graph(), weight(64, 64)
    op("MatMul", "x", factors, name="y")
    model = onnx.load_from_string(op.model([("x", "float32", [1, 64])], [("y", "float32", [1, 64])]))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights")
    model = mst.Model(tmp_path / "model.onnx", **PLUG_IN)
    assert (model.providers[0], (tmp_path / "weights").stat().st_size) == (WEBGPU, 64 * 64 * 4)
    np.testing.assert_allclose(model.predict(np.ones((1, 64), np.float32))[0].numpy()[0], factors.sum(0), atol=1e-4)


def test_a_resized_model_stays_there_and_feeds_our_kernels():
    model, (image,) = mst.Model(model_file("resnet"), **PLUG_IN), arrays("resnet", "in")
    model.resize(["image"], [(2, *image.shape[1:])])
    (logits,) = model.predict(mst.tensor(np.concatenate([image, image]), device="gpu"))
    with on_the_adapter("gpu"):
        mean = mst.mean(logits, axis=0, keepdims=True)
    assert model.providers[0] == WEBGPU
    assert_recorded("resnet", [mean])
    with pytest.raises(ValueError, match="can run on"):
        model.resize(["image"], [(2, 40, 32, 4)])
    assert_recorded("resnet", model.predict(image))


def test_threads_open_run_and_free_models_at_once():
    def work(sample):
        with mst.Model(model_file(sample), **PLUG_IN) as model:
            for _ in range(3):
                assert_recorded(sample, model.predict(arrays(sample, "in")))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["lenet", "op_matmul"] * 4))


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, "CPUExecutionProvider"),
        ({"device": "gpu", "providers": ["CPUExecutionProvider"]}, "CPUExecutionProvider"),
        ({"device": "cpu", "providers": WEBGPU}, WEBGPU),
        ({"providers": [(WEBGPU, {"preferredLayout": "NCHW"})]}, WEBGPU),
    ],
)
def test_providers_win_over_the_device(options, first):
    model = mst.Model(model_file("lenet"), **options)
    assert model.providers[0] == first
    assert_recorded("lenet", model.predict(arrays("lenet", "in")))


def test_the_default_on_gpu_takes_it_for_an_op_that_we_lack():
    with pytest.warns(RuntimeWarning, match=f"{WEBGPU}.*Scaler"):
        model = mst.Model(only_for_onnx_runtime(), device="gpu")
    assert (model.providers[0], model.predict(np.float32([[1, 2]]))[0].tolist()) == (WEBGPU, [[4, 6]])


def test_a_bad_index_or_length_raises_as_on_the_cpu():
    text = "(int64[n] at, float[1,c,2] x) => (float[n] v, float[1,1,2] y) { v = Gather(t, at)  y = Conv(x, w) }"
    model = mst.Model(parsed(text, t=np.float32([1, 2, 3]), w=np.ones((1, 4, 1), np.float32)), **PLUG_IN)
    with pytest.raises(IndexError):
        model.predict([[7], np.ones((1, 4, 2), np.float32)])
    with pytest.raises(ValueError, match="can run on"):
        model.predict([[1], np.ones((1, 8, 2), np.float32)])
    assert [each.tolist() for each in model.predict([[1], np.ones((1, 4, 2), np.float32)])] == [[2], [[[4, 4]]]]
    assert model.providers[0] == WEBGPU


def test_a_forked_child_is_told_to_spawn_and_exits():
    source = f"""
        import os, signal, sys
        import mstensor as mst
        model = mst.Model({model_file("lenet")!r}, device="cpu", providers={WEBGPU!r})
        model.predict()
        if not (child := os.fork()):
            signal.alarm(60)
            try:
                model.predict()
            except mst.MSTensorError as error:
                model.free()
                other = mst.Model({model_file("lenet")!r}, device="cpu", providers={PLUG_IN["providers"]!r})
                print("spawn" in str(error), other.providers)
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(source) == "True ['CPUExecutionProvider']\n7\n"
