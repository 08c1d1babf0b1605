"""Short kernels run in batches, with no Python between them."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import small_numbers

import mstensor as mst
from mstensor._backends.gpu import native
from mstensor._backends.gpu.launch import Launch

LAYERS = 40


def network(xp, x, weights, scale=0.5):
    kept = []
    for at, weight in enumerate(weights):
        x = xp.tanh(x @ weight * scale) + (kept[-1] if kept else 0)
        if at % 7 == 0:
            kept.append(x - xp.mean(x, axis=1, keepdims=True))
    return x, *kept


def operands(seed, device):
    arrays = [small_numbers((8, 8), seed=seed + at) / 8 for at in range(LAYERS + 1)]
    return arrays, [mst.tensor(each, device=device) for each in arrays]


def assert_right(found, arrays, scale=0.5):
    for ours, expected in zip(found, network(np, np.float64(arrays[0]), arrays[1:], scale), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected, atol=2e-3)


def test_a_replay_calls_no_kernel_from_python(device):
    arrays, (x, *weights) = operands(0, device)
    f, calls = mst.compile(lambda x: network(mst, x, weights)), []
    for _ in range(4):
        assert_right(f(x), arrays)
    before = mst.stats().gpu_dispatches
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_filename))
    try:
        found = f(x)
    finally:
        sys.setprofile(None)
    assert_right(found, arrays)
    assert not [each for each in calls if "/kernels/" in each or each.endswith("launching.py")]
    assert device == "cpu" or mst.stats().gpu_dispatches - before >= LAYERS


def test_batches_take_other_tensors_and_numbers_and_keep_earlier_results(device):
    f, results = mst.compile(lambda tensors, scale: network(mst, tensors[0], tensors[1:], scale)), []
    for seed, scale in enumerate([0.5, 0.25, 0.25, 0.25, 0.25, 0.25, 0.125, 0.25]):
        arrays, tensors = operands(seed, device)
        if seed == 4:
            arrays[2], tensors[2] = arrays[1], tensors[1]
        results.append((f(tensors, scale), arrays, scale))
    for each in results:
        assert_right(*each)


def test_threads_share_a_batch(device):
    f = mst.compile(lambda x, *weights: network(mst, x, weights))

    def work(seed):
        arrays, tensors = operands(seed, device)
        assert_right(f(*tensors), arrays)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(12)))


def test_a_bad_index_before_a_batch_is_still_raised(device):
    arrays, (table, *weights) = operands(0, device)
    f = mst.compile(lambda at: network(mst, mst.take(table, at, axis=0), weights))
    for _ in range(4):
        assert_right(f(mst.arange(8, device=device)), arrays)
    with pytest.raises(IndexError):
        f(mst.arange(1, 9, device=device))[0].numpy()


@pytest.mark.parametrize("any_form", ["hardware forms"], indirect=True)
def test_training_steps_settle_on_their_buffers_and_bind_groups_while_the_rate_changes(any_form, monkeypatch):
    weights = [mst.tensor(np.full(4, at, "f"), device=any_form) for at in range(300)]
    made = []

    @mst.compile
    def step(rate):
        for each in weights:
            each -= rate * each  # noqa: PLW2901

    for at in range(12):
        if at == 8:
            monkeypatch.setattr(native, "bind_group", lambda *args, own=native.bind_group: made.append(1) or own(*args))
            monkeypatch.setattr(Launch, "__call__", lambda *_, **__: pytest.fail("a kernel ran from Python"))
        step(1 / (at + 2))
    assert not made
    np.testing.assert_allclose([each.numpy()[0] for each in weights], np.arange(300) / 13, 1e-5)
