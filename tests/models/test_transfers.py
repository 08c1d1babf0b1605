"""A model whose tensors are on gpu moves nothing to or from the adapter until a kernel needs it."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models.onnx_models import scaler
from support import on_the_adapter

import mstensor as mst
from mstensor._backends.gpu.transfers import Transfers

X = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def model():
    with mst.Model(scaler(), device="gpu", providers="CPUExecutionProvider") as model:
        yield model


@pytest.fixture
def transfers(model, monkeypatch):
    seen = []
    for name in ("upload", "download"):

        def counted(*arguments, name=name, real=getattr(Transfers, name)):  # noqa: B008
            seen.append(name)
            return real(*arguments)

        monkeypatch.setattr(Transfers, name, counted)
    return seen


def test_a_prediction_costs_none(model, transfers):
    (x, factor), (scaled, _) = model.get_inputs(), model.get_outputs()
    model.resize([x], [X.shape])
    for number in (2, 3):
        source = X.copy()
        x.set_data(source)
        source[:] = 0
        factor.set_data([number])
        model.predict()
        assert scaled.tolist() == model.predict([x, factor])[0].tolist() == (X * number).tolist()
    assert (x.device, scaled.device, transfers) == ("gpu", "gpu", [])


def test_the_first_kernel_uploads_a_result_once(model, transfers):
    scaled = model.predict([X, [2]])[0]
    with on_the_adapter("gpu"), ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda _: scaled + scaled, range(8)))
    assert transfers == ["upload"]
    assert [each.tolist() for each in sums] == [(X * 4).tolist()] * 8
    assert scaled.tolist() == (X * 2).tolist()


@pytest.mark.parametrize(
    "use",
    [
        copy.copy,
        lambda x: pickle.loads(pickle.dumps(x)),
        lambda x: x.flatten().reshape(3, 2),
        lambda x: x[::-1][::-1],
        lambda x: x @ mst.tensor(np.eye(2, dtype=np.float32), device="gpu"),
        lambda x: mst.grad(lambda w: mst.sum(w * w) / 2)(x),
        lambda x: x.buffer and x,
    ],
)
def test_a_waiting_result_is_a_gpu_tensor_like_any_other(model, use):
    result = use(model.predict([X, [1]])[0])
    assert (result.device, result.tolist()) == ("gpu", X.tolist())


def test_a_copy_on_cpu_is_independent(model):
    result = model.predict([X, [1]])[0]
    np.from_dlpack(result.to("cpu"))[:] = 0
    assert result.tolist() == X.tolist()
