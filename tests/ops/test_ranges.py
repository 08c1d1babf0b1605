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
    weighted = mst.grad(lambda x: mst.linalg.vector_norm(x, ord=order) * size)
    assert_matches(weighted(x) / size, expected.astype("f"))


@pytest.mark.parametrize("order", [2, 3, 0.5, -2])
def test_a_norms_second_derivative_for_each_example(order):
    def curvature(library, grad):
        return grad(lambda x: grad(lambda x: library.linalg.vector_norm(x, ord=order) ** 2)(x).prod())

    x = np.array([[3.0, -4, 1], [0.5, 2, -1]])
    expected = torch.func.vmap(curvature(torch, torch.func.grad))(torch.tensor(x)).numpy()
    np.testing.assert_allclose(mst.vmap(curvature(mst, mst.grad))(mst.tensor(x, device="cpu")).numpy(), expected, 1e-9)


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


NORMS = {
    "layer": lambda nn, x, eps: nn.layer_norm(x, (4,), eps=eps),
    "rms": lambda nn, x, eps: nn.rms_norm(x, (4,), eps=eps),
    "group": lambda nn, x, eps: nn.group_norm(x, 1, eps=eps),
    "batch": lambda nn, x, eps: nn.batch_norm(x.T, None, None, training=True, eps=eps).T,
}


@pytest.mark.parametrize(
    ("name", "eps", "device"),
    [*((name, eps, "cpu") for name in NORMS for eps in (1e-5, 1e-44)), ("layer", 1e-44, "gpu"), ("rms", 1e-5, "gpu")],
)
def test_norms_of_rows_whose_squares_leave_the_range(name, eps, device):
    sizes = np.array([1, 1e13, 1e20, 1e30, 8e37, 1e-12, 1e-19, 1e-25])[:, None]
    rows, weights = np.float32(sizes * [3, 4, -2, 3.5]), np.float32([1, 2, 0, -1])
    exact = torch.tensor(rows, dtype=torch.float64, requires_grad=True)
    expected = NORMS[name](torch.nn.functional, exact, eps)
    (expected * torch.tensor(weights)).sum().backward()

    def both(x):
        return NORMS[name](mst.nn, x, eps), slope(lambda x: NORMS[name](mst.nn, x, eps) * weights)(x)

    for form in both, mst.compile(both):
        values, gradient = form(mst.tensor(rows, device=device))
        np.testing.assert_allclose(values, expected.detach(), 1e-4)
        np.testing.assert_allclose(gradient, exact.grad, 1e-3, 2e-38)


def test_layer_norm_of_huge_rows_that_hardly_vary(device):
    rows = np.float32([[3e38] * 4, [2.0**126] * 2 + [2.0**126 + 2.0**103] * 2, [3e38, -3e38] * 2])
    assert_matches(
        mst.nn.layer_norm(mst.tensor(rows, device=device), 4), np.float32([[0] * 4, [-1, -1, 1, 1], [1, -1] * 2])
    )
    wide = mst.tensor([1e300, -1e300], "float64", device=device)
    np.testing.assert_allclose(mst.nn.rms_norm(wide, 2), [1, -1])


@pytest.mark.parametrize("function", [mst.nn.log_softmax, lambda x: mst.softmax(x, axis=-1)])
@pytest.mark.parametrize("gap", [12, 20, 60])
def test_the_peak_of_a_softmax_keeps_its_small_gradient(function, gap, device):
    x, gradient = mst.tensor([-gap, 0.0, -gap], device=device), mst.grad(lambda x: function(x)[1])
    for form in gradient, mst.compile(gradient):
        np.testing.assert_allclose(form(x), np.exp(-gap) * np.array([-1, 2, -1]), 1e-4)


def test_attention_keeps_close_large_integers_apart(device):
    query, key = mst.tensor([[1]], device=device), mst.tensor([[1_700_000_000], [1_700_000_001]], device=device)
    attend = mst.nn.scaled_dot_product_attention
    assert_matches(attend(query, key, mst.tensor([[0.0], [1.0]], device=device)), np.float32([[1 / (1 + np.exp(-1))]]))
    assert attend(query * 0, key, key * mst.tensor([[-1], [1]], device=device)).tolist() == [[0.5]]
