"""Branches and loops, whether shapes or tensors steer them."""

import numpy as np
import pytest
from models.importer.running import assert_close, called, normal, opened, parsed, reference, tensors

import mstensor as mst

BRANCH = parsed(
    """g (float[n, 4] x, bool flag) => (y) {
        h = MatMul(x, w)
        y = If(flag) <
            then_branch = a () => (t) { m = MatMul(h, w) t = Relu(m) },
            else_branch = b () => (e) { s = Shape(h) r = Concat<axis = 0>(one, s) e = Reshape(h, r) }>
    }""",
    w=normal(4, 4),
    one=[1],
)
LOOP = parsed(
    """g (float[4] x, int64 most, float limit) => (last, all) {
        last, all = Loop(most, yes, x) <body = b (int64 i, bool go, float[4] s) => (bool on, float[4] t, float[4] u) {
            f = Cast<to = 1>(i)
            m = Mul(w, f)
            t = Add(s, m)
            u = Sin(t)
            peak = ReduceMax<keepdims = 0>(t)
            on = Less(peak, limit)
        }>
    }""",
    w=abs(normal(4)) / 100,
    yes=True,
)
SELECTING = parsed(
    """g (float[n] x) => (y) {
        a = Mul(x, w) big = Greater(a, w) at = NonZero(big) flat = Squeeze(at, first) kept = Gather(a, flat)
        y = Mul(kept, w)
    }""",
    w=np.float32([0.5]),
    first=[0],
)


def assert_right(model, device, feeds):
    imported = opened(model, device)
    for feed in feeds:
        feed = {name: np.asarray(each) for name, each in feed.items()}  # noqa: PLW2901
        assert_close(called(imported, feed), reference(model, feed))


def test_a_tensor_chooses_the_branch_at_each_call(device):
    assert_right(BRANCH, device, [{"x": normal(2, 4), "flag": flag} for flag in (True, False, True)])


def test_a_loop_ends_by_its_count_or_its_condition(device):
    ends = (3, 99), (40, 99), (1000, 2), (0, 99)
    assert_right(LOOP, device, [{"x": normal(4), "most": most, "limit": np.float32(limit)} for most, limit in ends])


def test_a_shape_may_depend_on_values(device):
    assert_right(SELECTING, device, [{"x": np.float32(each)} for each in ([0, 2, 3], [5, 0, 0], [0, 0, 0])])


def test_compile_refuses_a_model_that_values_steer():
    model = opened(SELECTING, "cpu")
    with pytest.raises(ValueError, match=r"shapes or branches depend on its tensors' values.*NonZero"):
        mst.compile(lambda x: model({"x": x})["y"])(mst.ones(3))


def test_check_ends_an_endless_loop():
    turns = []

    def check():
        turns.append(None)
        if len(turns) > 300:
            raise TimeoutError

    feed = {"x": normal(4), "most": np.array(2**62), "limit": np.float32(np.inf)}
    with pytest.raises(TimeoutError):
        opened(LOOP, "cpu")(tensors(feed, "cpu"), None, check)


def test_stored_floats_that_make_up_a_setting_are_no_parameters():
    text = 'g (float[1, 1, 2, 2] x) => (y) { s = Concat<axis = 0>(ones, twos) m = Mul(x, w) y = Resize(m, "", s) }'
    model = opened(parsed(text, ones=np.float32([1, 1]), twos=np.float32([2, 2]), w=normal(2)), "cpu")
    assert list(model.parameters) == ["w"]
    assert mst.compile(lambda x: model({"x": x})["y"])(mst.ones((1, 1, 2, 2))).shape == (1, 1, 4, 4)
