from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from vision.models import scaler
from vision.shapes import Graph

import mstensor as mst

X, FACTOR = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([2], np.int64)


@pytest.fixture
def model(device):
    with mst.Model(scaler(), device=device, threads=1) as model:
        yield model


def test_what_it_declares(model):
    assert model.input_shapes == {"x": (None, 2), "factor": (1,)}
    assert model.metadata == {"purpose": "test"}
    assert [(each.name, each.dtype, each.shape) for each in model.get_inputs() + model.get_outputs()] == [
        ("x", mst.float32, (1, 2)),
        ("factor", mst.int64, (1,)),
        ("scaled", mst.float32, (1, 2)),
        ("positive", mst.int64, (2, 1)),
    ]


def test_predict_takes_a_list_or_a_mapping(model, device):
    for inputs in ([mst.tensor(X, device=device), FACTOR], {"factor": [2], "x": X}):
        scaled, positive = model.predict(inputs)
        assert (scaled.name, str(scaled.device)[:3]) == ("scaled", device)
        assert (scaled.tolist(), positive.tolist()) == ((X * 2).tolist(), np.array(X.nonzero()).tolist())


def test_handles_follow_the_models_own_tensors(model):
    (x, factor), (scaled, positive) = model.get_inputs(), model.get_outputs()
    model.resize([x], [X.shape])
    assert x.shape == scaled.shape == (3, 2)
    x.set_data(X)
    factor.set_data(FACTOR)
    first = model.predict()[0]
    assert (scaled.tolist(), positive.shape) == ((X * 2).tolist(), (2, 5))
    factor.set_data([3])
    model.predict()
    assert (scaled.tolist(), first.tolist()) == ((X * 3).tolist(), (X * 2).tolist())
    assert scaled.flatten().shape == (scaled + 1).flatten().shape == (6,)


def test_freeing_a_handle_leaves_the_models_tensor(model):
    with model.get_inputs()[0] as x, model.get_inputs()[1] as factor:
        x.set_shape(X.shape)
        x.set_data(X)
        factor.set_data(FACTOR)
    for each in model.predict() + model.get_outputs():
        each.free()
    assert model.get_outputs()[0].tolist() == (X * 2).tolist()


def test_free_releases_all_but_the_results(device):
    before = mst.stats().live_tensors
    model = mst.Model(scaler(), device=device)
    handle, result = model.get_outputs()[0], model.predict()[0]
    model.free()
    model.free()
    assert (mst.stats().live_tensors, result.tolist()) == (before + 1, [[0, 0]])
    for use in (handle.numpy, model.predict, model.get_inputs):
        with pytest.raises(mst.MSTensorError, match="freed"):
            use()


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda factor: model.predict([X, [factor]])[0].numpy().sum(), range(40))
    assert list(sums) == [15 * factor for factor in range(40)]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model.predict(X), "2 inputs.*got 1"),
        (lambda model: model.predict({"x": X, "k": FACTOR}), r"\['x', 'factor'\], got \['x', 'k'\]"),
        (lambda model: model.predict([X.astype(float), FACTOR]), "float32 for the input 'x', got float64"),
        (lambda model: model.predict([X.T, FACTOR]), r"\('rows', 2\) for the input 'x', got \(2, 3\)"),
        (lambda model: model.resize(["x", "factor"], [(5, 2), (2,)]), r"\(1,\) for the input 'factor'"),
        (lambda model: model.resize(["x"], [(-1, 2)]), "0 or more"),
        (lambda model: model.resize(["y"], [(1, 2)]), "got 'y'"),
        (lambda model: model.resize(["x"], []), "got 0"),
    ],
)
def test_refusals_change_nothing(model, call, words):
    with pytest.raises(mst.MSTensorError, match=words):
        call(model)
    assert model.get_inputs()[0].shape == (1, 2)


def test_a_failure_inside_the_model():
    op = Graph()
    op("Gather", [1.0, 2.0], "at", name="value")
    model = mst.Model(op.model([("at", "int64", [])], [("value", "float32", [])]))
    assert model.predict(np.array(1))[0].item() == 2
    with pytest.raises(mst.MSTensorError, match="out of data bounds"):
        model.predict(np.array(7))


def test_files(tmp_path, capfd):
    (path := tmp_path / "模型.onnx").write_bytes(scaler())
    assert mst.Model(path).predict([X, FACTOR])[0].shape == X.shape
    for name, words in [("a.onnx", "expected an ONNX model"), ("a.ms", "not supported"), ("a.mindir", "not supported")]:
        (tmp_path / name).write_bytes(b"\x20\0\0\0MSL2")
        with pytest.raises(mst.MSTensorError, match=words):
            mst.Model(tmp_path / name)
    with pytest.raises(OSError, match=r"No such file.*absent\.onnx"):
        mst.Model(tmp_path / "absent.onnx")
    assert capfd.readouterr().out == ""


def test_a_model_of_strings_is_refused():
    op = Graph()
    op("Identity", "text", name="same")
    with pytest.raises(TypeError, match=r"tensor\(string\) for 'text'"):
        mst.Model(op.model([("text", object, [1])], [("same", object, [1])]))
