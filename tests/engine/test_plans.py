"""What planning promises: few kernels, little memory, and bounded caches."""

import signal
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, small_numbers

import mstensor as mst
from mstensor._base.caches import Cache
from mstensor._base.pool import clear_pools
from mstensor._ir.window import Window, compose

MEGABYTE = 1 << 20


def peak_of(work):
    clear_pools()
    tracemalloc.start()
    try:
        result = work()
        return result, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("step", [lambda p, h: p + h, lambda p, h: h + p, lambda p, h: h + mst.relu(p)])
def test_a_long_recurrence_keeps_few_results_alive(step):
    x = mst.tensor(small_numbers((4096, 64)), device="cpu")
    weights = [mst.tensor(small_numbers((64, 64), seed=each) / 64, device="cpu") for each in range(60)]

    def run():
        h = x
        for w in weights:
            h = mst.tanh(step(x @ w, h))
        return h

    value, peak = peak_of(mst.graph_mode()(run)().evaluate)
    assert peak < 15 * MEGABYTE  # All the products together have 60.
    assert_same_bits(value, run().numpy())


def test_the_nearest_centre_needs_no_third_dimension():
    points, centres = small_numbers((20_000, 32)), small_numbers((16, 32), seed=1)
    f = mst.compile(lambda x, c: mst.argmin(mst.sum((x[:, None] - c[None]) ** 2, axis=-1), axis=1))
    x, c = mst.tensor(points, device="cpu"), mst.tensor(centres, device="cpu")
    f(x, c)
    nearest, peak = peak_of(lambda: f(x, c))
    assert peak < points.nbytes * 16 / 4
    assert_same_bits(nearest, ((points[:, None] - centres) ** 2).sum(-1).argmin(1))


def test_views_cost_no_copy():
    array = small_numbers((2048, 1024))
    x, w = mst.tensor(array, device="cpu"), mst.tensor(array[:4], device="cpu")
    f = mst.compile(lambda x, w: w[:, 1:] @ mst.permute_dims(x[::2, 1:], (1, 0)))
    f(x, w)
    product, peak = peak_of(lambda: f(x, w))
    assert peak < MEGABYTE
    assert_same_bits(product, array[:4, 1:] @ array[::2, 1:].T)


def test_what_a_gradient_leaves_behind_holds_no_tape():
    x, state = mst.tensor(small_numbers((512, 512)), device="cpu"), [0]

    def loss(w):
        state[0] = state[0] * 0.5 + x * w
        return mst.sum(w)

    _, peak = peak_of(lambda: [mst.grad(loss)(mst.tensor(1.0, device="cpu")) for _ in range(40)])
    assert peak < 10 * MEGABYTE
    np.testing.assert_allclose(state[0].numpy(), 2 * x.numpy(), 1e-6)


def test_a_known_op_still_checks_what_only_looks_the_same():
    x = mst.tensor([[1, 2]], "int8", device="cpu")
    assert (mst.sum(x, axis=(1,)).item(), x[0, 1].item(), (x + 1).tolist()) == (3, 2, [[2, 3]])
    for wrong in (lambda: mst.sum(x, axis=(1.0,))), (lambda: x[0, 1.0]), (lambda: x + 1000):
        with pytest.raises(mst.MSTensorError):
            wrong()
    one = mst.tensor([1.0], device="cpu")
    assert [(one / each).item() for each in (0.0, -0.0)] == [np.inf, -np.inf]
    assert [(1 / mst.clip(one, max=each)).item() for each in (0.0, -0.0)] == [np.inf, -np.inf]


def test_python_floats_take_a_float64_tensors_width(device):
    x = mst.tensor([0.1], "float64", device=device)
    assert ((x == [0.1]).item(), (x @ [0.1]).item(), ([0.1] @ x).item()) == (True, 0.1 * 0.1, 0.1 * 0.1)


def test_an_op_may_interrupt_another():
    x, seen = mst.tensor(small_numbers((4, 16)), device="cpu"), []
    before = signal.signal(signal.SIGALRM, lambda *_: seen.append(mst.sum(mst.sigmoid(x * 0)).item()))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        while len(seen) < 50:
            mst.softmax(mst.sigmoid(x))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert set(seen) == {32}


def test_a_full_cache_drops_its_least_recently_used_entries():
    cache = Cache(30)
    for key in range(1, 100):
        assert cache.put(key, -key, weight=3) == cache.get(key) == -key
        assert (cache.get(1), len(cache)) == (-1, min(key, 10))
    assert [cache.get(key) for key in (90, 91, 99)] == [None, -91, -99]
    assert (cache.put("heavy", 1, weight=31), cache.get("heavy"), len(cache)) == (1, None, 10)


@st.composite
def windows(draw, size):
    dims = draw(st.lists(st.integers(1, 4), max_size=3))
    strides = [draw(st.integers(-size // 12, size // 12)) if size > 12 else 0 for _ in dims]
    low, high = (
        sum(pick(0, stride * (dim - 1)) for dim, stride in zip(dims, strides, strict=True)) for pick in (min, max)
    )
    return Window(tuple(dims), tuple(strides), draw(st.integers(-low, size - 1 - high)))


@given(data=st.data())
def test_composed_windows_show_what_a_copy_would(data):
    memory, inner = np.arange(200), data.draw(windows(200))
    copied = inner.of(memory).copy()
    outer = data.draw(windows(copied.size))
    if (composed := compose(outer, inner)) is not None:
        np.testing.assert_array_equal(composed.of(memory), outer.of(copied))


def test_a_slice_of_a_transpose_is_one_window_and_its_flat_view_is_none():
    turned = Window((4, 3), (1, 4), 5)
    assert compose(Window((2, 2), (6, -1), 2), turned) == Window((2, 2), (2, -4), 13)
    assert compose(Window((12,), (1,)), turned) is None


def test_a_planned_slice_still_checks_its_bounds_types():
    x = mst.arange(9, device="cpu")
    for _ in range(2):
        assert x[1:3].tolist() == x[mst.tensor(1) : 3].tolist() == [1, 2]
    with pytest.raises(TypeError, match="slice of integers"):
        x[1.0:3]
