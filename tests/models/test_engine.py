"""Models on our engine: gradients, compiling, weights and saving."""

import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from models.onnx_models import only_for_onnx_runtime, perceptron
from models.recorded import arrays, assert_recorded, model_file
from support import on_the_adapter

import mstensor as mst
from mstensor._base import events

CPU = "CPUExecutionProvider"
FILE, WEIGHTS = perceptron()
X = np.random.default_rng(1).standard_normal((5, 32), np.float32)


def expected(x=X, **changed):
    """The output, and the gradients of its sum."""
    w1, b1, w2 = (each.astype(float) for each in (WEIGHTS | changed).values())
    hidden = np.tanh(x @ w1 + b1)
    inner = (1 - hidden**2) * w2.sum(axis=1)
    return {"y": hidden @ w2, "hidden": hidden, "x": inner @ w1.T, "w1": x.T @ inner, "b1": inner.sum(axis=0)}


def assert_close(tensor, array):
    np.testing.assert_allclose(tensor.numpy(), array, 1e-4, 1e-4)


@pytest.fixture(params=[CPU, "mstensor"])
def model(request, device):
    with mst.Model(FILE, device=device, providers=request.param) as model:
        yield model


def test_the_gradient_for_an_input(model, device):
    with on_the_adapter(device):
        gradient = mst.grad(lambda x: mst.sum(model.predict(x)[0]))(mst.tensor(X, device=device))
    assert_close(gradient, expected()["x"])


def test_the_gradients_for_the_weights(model):
    parameters = model.parameters()
    assert {name: each.shape for name, each in parameters.items()} == {k: v.shape for k, v in WEIGHTS.items()}
    parameters["w2"].requires_grad = False
    gradients = mst.grad(lambda p: mst.sum(model.predict(X, parameters=p)[0]))(model.parameters())
    for name in ("w1", "b1"):
        assert_close(gradients[name], expected()[name])
    assert not gradients["w2"].numpy().any()


def test_compile_passes_through_and_sees_later_writes(model, device):
    compiled, x = mst.compile(lambda x: model.predict(x * 2)[0] + 1), mst.tensor(X, device=device)
    assert_close(compiled(x), expected(X * 2)["y"] + 1)
    model.parameters()["b1"].set_data(WEIGHTS["b1"] * 3)
    assert_close(compiled(x), expected(X * 2, b1=WEIGHTS["b1"] * 3)["y"] + 1)


def test_compile_sees_a_resize(model):
    batch = mst.compile(lambda x: x * model.get_inputs()[0].shape[0])
    assert batch(mst.ones(1)).item() == 1
    model.resize(model.get_inputs(), [X.shape])
    assert batch(mst.ones(1)).item() == len(X)


def test_grad_and_compile_pass_through_the_models_own_tensors(model, device):
    (own_input,), (own_output,) = model.get_inputs(), model.get_outputs()

    def total(x):
        own_input.set_data(x)
        return mst.sum(model.predict()[0])

    assert_close(mst.grad(total)(mst.tensor(X[:1], device=device)), expected(X[:1])["x"])
    compiled = mst.compile(total)
    for row in (X[1:2], X[2:3]):
        assert_close(compiled(mst.tensor(row, device=device)), expected(row)["y"].sum())
        assert_close(own_output, expected(row)["y"])


def test_an_optimiser_trains_the_handles(model):
    optimizer = mst.optim.SGD(model.parameters(), lr=0.1)
    optimizer.minimize(lambda: mst.sum(model.predict(X)[0]))
    assert_close(model.parameters()["b1"], WEIGHTS["b1"] - 0.1 * expected()["b1"])


def test_graph_mode_passes_through(model, device):
    with mst.graph_mode():
        (y,) = model.predict(mst.tensor(X, device=device) * 2)
        assert not y.is_concrete
    assert_close(y.evaluate(), expected(X * 2)["y"])


def test_other_weights_last_for_one_call(model):
    before = model.providers
    assert_close(model.predict(X, parameters={"b1": mst.zeros(48)})[0], expected(b1=np.zeros(48))["y"])
    assert_close(model.predict(X)[0], expected()["y"])
    assert model.providers == before
    for parameters, words in [({"b": mst.zeros(48)}, "got ..b..$"), ({"b1": mst.zeros(4)}, "'b1'"), ([], "by their")]:
        with pytest.raises(mst.MSTensorError, match=words):
            model.predict(X, parameters=parameters)


def test_a_write_changes_the_model_and_what_it_saves(model, tmp_path):
    with model.parameters()["w1"] as handle:
        handle[0] = 1
    changed = WEIGHTS["w1"].copy()
    changed[0] = 1
    model.get_inputs()[0].set_data(X[:1])
    assert_close(model.predict()[0], expected(X[:1], w1=changed)["y"])
    assert model.providers == ["mstensor"]
    model.save(tmp_path / "tuned.onnx")
    (y,) = onnxruntime.InferenceSession(tmp_path / "tuned.onnx").run(None, {"x": X})
    np.testing.assert_allclose(y, expected(w1=changed)["y"], 1e-4, 1e-4)


def test_models_from_the_same_bytes_do_not_share_writes():
    first, second = (mst.Model(FILE, device="cpu", providers="mstensor") for _ in range(2))
    np.from_dlpack(first.parameters()["w1"])[:] = 0
    assert_close(first.predict(X)[0], expected(w1=np.zeros((32, 48)))["y"])
    assert_close(second.predict(X)[0], expected()["y"])


@pytest.mark.parametrize("provider", [CPU, "mstensor"])
def test_inner_values_as_outputs(provider, tmp_path):
    model = mst.Model(FILE, device="cpu", providers=provider, outputs=["hidden"])
    assert (model.output_shapes, list(model.parameters())) == ({"hidden": (None, 48)}, ["w1", "b1"])
    assert_close(model.predict(X)[0], expected()["hidden"])
    model.parameters()["b1"].set_data(np.zeros(48, np.float32))
    model.save(tmp_path / "whole.onnx")
    y, hidden = mst.Model(tmp_path / "whole.onnx", providers=provider, outputs=["y", "hidden"]).predict(X)
    assert (y.name, hidden.name) == ("y", "hidden")
    assert_close(y, expected(b1=np.zeros(48))["y"])


def test_threads_share_a_model_from_its_first_call(model, device):
    def work(rows):
        x = mst.tensor(X[: rows % 2 + 1], device=device)
        return mst.grad(lambda x: mst.sum(model.predict(x)[0]))(x), model.predict(x)[0], model.parameters()["w1"]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(12)))
    for rows, (gradient, y, weight) in enumerate(found):
        assert_close(gradient, expected()["x"][: rows % 2 + 1])
        assert_close(y, expected()["y"][: rows % 2 + 1])
        assert weight is found[0][2]


def test_free_releases_the_weights_with_no_collection(device):
    gc.collect()
    before = mst.stats()
    model = mst.Model(FILE, device=device, providers="mstensor")
    model.predict(X)
    handle = model.parameters()["w1"]
    model.free()
    assert mst.stats().live_bytes == before.live_bytes
    with pytest.raises(ValueError, match="freed"):
        handle.numpy()


def test_an_op_that_we_lack_is_named_wherever_it_would_lose_a_gradient():
    model, x = mst.Model(only_for_onnx_runtime(), device="cpu"), mst.tensor([[1.0, 2.0]], device="cpu")

    def total(x):
        return mst.sum(model.predict(x * 1)[0])

    for call in (mst.grad(total), mst.compile(total), lambda _: model.parameters()):
        with pytest.raises(ValueError, match="Scaler"):
            call(x)
    assert mst.grad(lambda w: mst.sum(w * model.predict(x)[0]))(x).tolist() == [[4, 6]]


@pytest.mark.parametrize("sample", ["lenet", "mindir20_lenet"])
def test_a_lite_file_is_tuned_resized_and_saved_in_its_format(sample, tmp_path):
    model, (image,) = mst.Model(model_file(sample), device="cpu"), arrays(sample, "in")
    parameters = model.parameters()
    assert_recorded(sample, model.predict(image, parameters=parameters))

    def loss(parameters):
        return mst.sum(model.predict(image, parameters=parameters)[0][0, :1])

    before, gradients = mst.value_and_grad(loss)(parameters)
    model.resize(model.get_inputs(), [(2 * len(image), *image.shape[1:])])
    for name, each in parameters.items():
        each.set_data(each - 0.01 * gradients[name])
    (tuned,) = model.predict(np.concatenate([image, image]))
    assert tuned[len(image), 0].item() < before.item()
    model.save(path := tmp_path / "tuned")
    assert path.read_bytes()[4:8] == Path(model_file(sample)).read_bytes()[4:8]
    assert_close(mst.Model(path, device="cpu").predict(image)[0], tuned.numpy()[: len(image)])


def test_observers_know_a_model_by_its_files_name(tmp_path, monkeypatch):
    seen = set()
    (tmp_path / "scorer.onnx").write_bytes(FILE)
    monkeypatch.setattr(events, "observers", [lambda kind, subject, _: nullcontext(seen.add((kind, subject)))])
    mst.Model(tmp_path / "scorer.onnx", device="cpu", providers="mstensor").predict(X)
    assert seen == {(kind, "scorer.onnx") for kind in ("load", "trace", "run")}
