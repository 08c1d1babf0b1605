"""Gradients against central differences, taken in float64 on the host along random directions."""

import numpy as np
import pytest
from support import assert_matches, on_the_adapter, small_numbers

import mstensor as mst
from mstensor import nn


def labels(x):
    return mst.tensor([2, -100, 0], device=x.device)


def inner_gradient(function):
    return lambda x, *others: mst.grad(lambda y: mst.sum(mst.tanh(function(y, *others))))(x)


CASES = {
    "conv2d": (lambda x, w, b: nn.conv2d(x, w, b, padding=1), [(2, 3, 5, 4), (4, 3, 3, 3), (4,)]),
    "conv2d, same": (lambda x, w: nn.conv2d(x, w, None, 1, "same", (1, 2), 2), [(4, 5, 6), (6, 2, 2, 3)]),
    "conv2d, strided": (lambda x, w: nn.conv2d(x, w, None, (2, 3), (1, 0), (2, 1), 2), [(2, 4, 8, 9), (2, 2, 3, 2)]),
    "conv2d, much padded": (lambda x, w: nn.conv2d(x, w, padding=2), [(1, 2, 3, 3), (3, 2, 1, 2)]),
    "conv2d, twice": (inner_gradient(lambda x, w: nn.conv2d(x, w, stride=2)), [(2, 2, 5, 5), (3, 2, 3, 3)]),
    "max_pool2d": (lambda x: nn.max_pool2d(x, 3, 2, 1, ceil_mode=True), [(2, 2, 6, 7)]),
    "max_pool2d, dilated": (lambda x: nn.max_pool2d(x, 2, 1, dilation=2), [(2, 5, 5)]),
    "max_pool2d, twice": (inner_gradient(lambda x: nn.max_pool2d(x, 2, 1)), [(1, 2, 4, 4)]),
    "avg_pool2d": (lambda x: nn.avg_pool2d(x, 3, 2, 1, True, False), [(2, 2, 6, 7)]),
    "batch_norm": (lambda x, m, v, w, b: nn.batch_norm(x, m, v * v + 0.1, w, b), [(2, 3, 2), *[(3,)] * 4]),
    "layer_norm": (lambda x, w, b: nn.layer_norm(x, 5, w, b), [(3, 5), (5,), (5,)]),
    "activations": (lambda x: nn.gelu(x) + nn.gelu(x, "tanh") * nn.silu(x), [(9,)]),
    "log_softmax": (lambda x: nn.log_softmax(x, 0), [(3, 4)]),
    "logsumexp": (lambda x: mst.logsumexp(x, axis=(0, 2)), [(3, 4, 2)]),
    "logsumexp, twice": (inner_gradient(mst.logsumexp), [(5,)]),
    "cross_entropy": (lambda x, w: nn.cross_entropy(x, labels(x), w * w, label_smoothing=0.1), [(3, 4), (4,)]),
    "cross_entropy of shares": (lambda x, y: nn.cross_entropy(x, mst.softmax(y)), [(3, 4), (3, 4)]),
    "attention": (nn.scaled_dot_product_attention, [(2, 3, 4), (2, 5, 4), (5, 2), (3, 5)]),
    "causal attention": (
        lambda *each: nn.scaled_dot_product_attention(*each, is_causal=True, enable_gqa=True),
        [(4, 3, 2), (2, 3, 2), (2, 3, 2)],
    ),
    "einsum": (lambda *each: mst.einsum("iij,bjk,k->bi", *each), [(2, 2, 3), (4, 3, 2), (2,)]),
    **{
        f"pad, {mode}": (lambda x, mode=mode: mst.pad(x, [(1, 0), (2, 5)], mode), [(2, 3)])
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    },
    "sort": (lambda x: mst.sort(x, axis=0) + mst.sort(x, descending=True), [(4, 5)]),
    "top_k": (lambda x: mst.top_k(x, 2, axis=1).values, [(2, 5, 3)]),
    "cumulative_sum": (lambda x: mst.cumulative_sum(x, axis=1, include_initial=True), [(2, 5, 3)]),
    "cumulative_prod": (lambda x: mst.cumulative_prod(x, axis=0), [(7, 2)]),
}


def check_gradient(function, arrays, device):
    def loss(tensors):
        result = function(*tensors)
        weights = np.cos(np.arange(result.size)).reshape(result.shape)
        return mst.sum(result * mst.tensor(weights, result.dtype, device=result.device))

    def slope(at, direction):
        ends = (
            [each + by * direction if place == at else each for place, each in enumerate(arrays)]
            for by in (1e-6, -1e-6)
        )
        high, low = (loss([mst.tensor(each, device="cpu") for each in end]).item() for end in ends)
        return (high - low) / 2e-6

    tensors = [mst.tensor(each, "float32", device=device) for each in arrays]
    with on_the_adapter(device):
        forms = mst.grad(loss)(tensors), mst.compile(mst.grad(loss))(tensors)
    for at, array in enumerate(arrays):
        for direction in np.random.default_rng(1).standard_normal((3, *array.shape)):
            expected = pytest.approx(slope(at, direction), 2e-4, 2e-4)
            assert [np.vdot(gradients[at].numpy(), direction) for gradients in forms] == [expected] * 2


@pytest.mark.parametrize("name", CASES)
def test_against_finite_differences(name, device):
    function, shapes = CASES[name]
    random = np.random.default_rng(0)
    check_gradient(function, [random.uniform(-2, 2, shape) for shape in shapes], device)


def test_a_running_product_through_zeros(device):
    x = np.array([[2, 0, 3, 0, 5], [0, 1.5, 2, 3, -1.0]])
    check_gradient(lambda t: mst.cumulative_prod(t, axis=1), [x], device)
    check_gradient(inner_gradient(lambda t: mst.cumulative_prod(t, axis=1)), [x], device)


def test_the_first_of_equal_maxima_gets_the_gradient(device):
    gradient = mst.grad(lambda x: mst.sum(nn.max_pool2d(x, 2, 1)))(mst.zeros((1, 2, 3), device=device))
    assert gradient.numpy().tolist() == [[[1, 1, 0], [0, 0, 0]]]


def test_every_form_gives_the_hosts_gradients(any_form):
    def loss(x, w):
        return mst.sum(nn.avg_pool2d(nn.max_pool2d(nn.conv2d(x, w, stride=2, padding=1), 3, 1), 2) ** 2)

    arrays = small_numbers((5, 3, 40, 40)), small_numbers((9, 3, 3, 3), seed=1)
    with on_the_adapter(any_form):
        gradients = mst.grad(loss, (0, 1))(*(mst.tensor(each, device=any_form) for each in arrays))
    expected = mst.grad(loss, (0, 1))(*(mst.tensor(each, "float64", device="cpu") for each in arrays))
    for actual, exact in zip(gradients, expected, strict=True):
        assert_matches(actual, exact.numpy().astype(np.float32))
