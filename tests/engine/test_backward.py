"""The branch that a selection does not take has no effect on the gradient."""

import numpy as np
import pytest
from support import assert_matches

import mstensor as mst

X = np.array([-1, 0, 0.25, 4])
LABELS = np.float32([np.nan, 1, np.nan, 2])


def entropy(x):
    root = mst.sqrt(x)
    return mst.where(x > 0, root * mst.log(root), 0)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: mst.where(x > 0, mst.sqrt(x), -x), [-1, -1, 1, 0.25]),
        (lambda x: mst.where(x == 0, 1, mst.sin(x) / x), [0.30116868, 0, -0.08281366, -0.11611075]),
        (entropy, [0, 0, 1 + np.log(0.5), (1 + np.log(2)) / 4]),
        (lambda x: mst.where(np.isnan(LABELS), 0, (x - LABELS) ** 2), [0, -2, 0, 4]),
        (lambda x: mst.where(x < 1, mst.where(x > 0, mst.log(x), 0), mst.sqrt(x - 3)), [0, 0, 4, 0.5]),
        (lambda x: mst.clip(mst.log(abs(x)), -100), [-1, 0, 4, 0.25]),
        (lambda x: mst.maximum(mst.sqrt(x * x).astype("float16"), 0.5), [-1, 0, 0, 1]),
        (mst.grad(lambda x: mst.where(x > 0, mst.log(x), 0).sum()), [0, 0, -16, -1 / 16]),
    ],
)
def test_a_branch_that_is_not_taken_has_no_effect(function, expected, device):
    gradient = mst.grad(lambda x: function(x).sum())
    for form in gradient, mst.compile(gradient):
        assert_matches(form(mst.tensor(X, "float32", device=device)), np.float32(expected))


def test_a_long_chain_of_selections():
    def chain(x):
        for step in range(12):
            x = mst.where(x > step, x * 2, x + 1)
        return x.sum()

    doublings, y = np.zeros(4), X.copy()
    for step in range(12):
        doublings, y = doublings + (y > step), np.where(y > step, y * 2, y + 1)
    assert mst.grad(chain)(mst.tensor(X, device="cpu")).tolist() == (2**doublings).tolist()
