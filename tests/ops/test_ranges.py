"""Values and gradients whose steps would leave the range of floats, or cancel, although they themselves do not."""

import numpy as np
import pytest
import torch
from support import assert_matches, on_the_adapter

import mstensor as mst


def slope(function):
    return mst.grad(lambda x: function(x).sum())


@pytest.mark.parametrize(
    ("factors", "product", "others"),
    [
        ([1e-30, 1e-30, 1e30], 1e-30, [1, 1, 0]),
        ([1e30, 1e30, 1e-30], 1e30, [1, 1, np.inf]),
        ([1e30, 0, 1e30, 1e-30], 0, [0, 1e30, 0, 0]),
        ([0, 2, 0], 0, [0, 0, 0]),
        ([1e20] * 40 + [1e-20] * 40, 1, [1e-20] * 40 + [1e20] * 40),
    ],
)
def test_prod_and_its_gradient(factors, product, others, device):
    x = mst.tensor(factors, "float32", device=device)
    with on_the_adapter(device):
        assert_matches(mst.prod(x), np.float32(product))
        for form in slope(mst.prod), mst.compile(slope(mst.prod)):
            assert_matches(form(x), np.float32(others))


def test_prod_has_a_second_derivative_at_zeros(device):
    x = mst.tensor([0.0, 2, 0, 3, 5], device=device)
    assert mst.grad(lambda x: mst.grad(mst.prod)(x)[0])(x).tolist() == [0, 0, 30, 0, 0]


def test_running_products(device):
    def running(values):
        return mst.cumulative_prod(mst.tensor(values, "float32", device=device))

    assert not running([0] + [1e10] * 3000).numpy().any()
    assert_matches(running([1e30, 1e30, 1e-30, 1e-30]), np.float32([1e30, np.inf, 1e30, 1]))
    x = mst.tensor([0.0] + [1e10] * 7, device=device)
    assert slope(mst.cumulative_prod)(x).tolist() == [np.inf] + [0] * 7


@pytest.mark.parametrize("order", [2, 3, -2])
@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_norms(order, size, device):
    x, unit = mst.tensor([3 * size, -4 * size], device=device), np.linalg.norm([3, 4], order)
    assert_matches(mst.linalg.vector_norm(x, ord=order), np.float32(unit * size))
    expected = (np.array([3, 4]) / unit) ** (order - 1) * [1, -1]
    assert_matches(mst.grad(lambda x: mst.linalg.vector_norm(x, ord=order))(x), expected.astype("f"))


@pytest.mark.parametrize(
    ("function", "points", "formula"),
    [
        (mst.sigmoid, [-60, 0, 20, 60], lambda x: 0.25 / np.cosh(x / 2) ** 2),
        (mst.tanh, [-30, 0, 9, 30], lambda x: 1 / np.cosh(x) ** 2),
        (mst.asinh, [-1e30, 0, 1e30], lambda x: 1 / np.hypot(x, 1)),
        (mst.acosh, [1.5, 1e30], lambda x: 1 / np.sqrt(x * x - 1)),
        (lambda x: mst.atan2(x, 1.0), [-1e9, 0, 1e9], lambda x: 1 / (1 + x * x)),
        (slope(lambda x: mst.logaddexp(x, 0)), [-30, 0, 30], lambda x: 0.25 / np.cosh(x / 2) ** 2),
        (slope(lambda x: mst.logaddexp(x, x * 2)), [0], lambda x: x + 0.25),
        (slope(lambda x: mst.hypot(x, 2.0)), [0, 1], lambda x: 4 / np.hypot(x, 2) ** 3),
    ],
)
def test_slopes_keep_their_digits(function, points, formula, device):
    x = np.array(points, float)
    assert_matches(slope(function)(mst.tensor(x, "float32", device=device)), formula(x).astype("f"))


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: xp.relu(x),
        lambda xp, x: xp.maximum(x, x.flip(0) if xp is torch else x[::-1]),
        lambda xp, x: xp.max(x),
    ],
)
def test_the_gradient_reaches_a_nan_that_is_passed_on(function, device):
    values = torch.tensor([np.nan, -1, 2], requires_grad=True)
    function(torch, values).sum().backward()
    found = slope(lambda x: function(mst, x))(mst.tensor([np.nan, -1, 2], device=device))
    assert found.tolist() == values.grad.tolist()
