"""Infinities, quantised operands, dropout and refusals in `mst.nn`."""

from math import exp, inf, log, log1p, nan

import numpy as np
import pytest
from against_torch import normal

import mstensor as mst
from mstensor import nn, zeros


@pytest.mark.parametrize("junk", [-inf, inf, nan])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_an_ignored_row_may_hold_anything(junk, smoothing, device):
    both = mst.value_and_grad(lambda x: nn.cross_entropy(x, [0, -100], label_smoothing=smoothing))
    value, gradient = both(mst.tensor([[0.0, 0.0], [junk, junk]], device=device))
    assert value.item() == pytest.approx(log(2))
    np.testing.assert_allclose(gradient.numpy(), [[smoothing / 2 - 0.5, 0.5 - smoothing / 2], [0, 0]], 1e-6)


def test_a_masked_class_that_is_not_the_target_costs_nothing(device):
    x = mst.tensor([[0.0, 0.0, -inf]], device=device)
    for target, weight in ([[1.0, 0, 0]], None), ([0], [1.0, 1.0, 0.0]):
        value, gradient = mst.value_and_grad(nn.cross_entropy)(x, target, weight)
        assert (value.item(), gradient.tolist()) == (pytest.approx(log(2)), [[-0.5, 0.5, 0]])
    sure = nn.binary_cross_entropy_with_logits(mst.tensor([inf, -inf, inf], device=device), [1, 0, 0], reduction="none")
    assert sure.tolist() == [0, 0, inf]


def test_a_confident_class_keeps_its_small_loss(device):
    x, small = mst.tensor([0.0, -20.0], device=device), pytest.approx(log1p(exp(-20)), 1e-5, 0)
    assert -nn.log_softmax(x)[0].item() == small
    assert mst.logsumexp(x).item() == small
    assert nn.cross_entropy(x[None], [0]).item() == small
    assert nn.binary_cross_entropy_with_logits(x[1:], [0.0]).item() == small


@pytest.mark.parametrize("activation", [nn.silu, nn.gelu, lambda x: nn.gelu(x, "tanh")])
def test_activations_have_their_limits(activation, device):
    x = mst.tensor([-inf, -1e20, 1e20, inf, nan], device=device)
    np.testing.assert_array_equal(activation(x).numpy(), np.float32([0, 0, 1e20, inf, nan]))
    np.testing.assert_array_equal(mst.grad(lambda x: activation(x).sum())(x).numpy(), [0, 0, 1, 1, nan])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_quantised_weight_counts_as_its_real_values(axis, device):
    weight, x, labels = mst.quantize(mst.tensor(normal(5, 4), device=device), axis=axis), normal(3, 4), [[4, 0], [4, 2]]
    real = mst.dequantize(weight).numpy()
    np.testing.assert_allclose(nn.linear(mst.tensor(x, device=device), weight).numpy(), x @ real.T, 1e-5, 1e-6)
    np.testing.assert_array_equal(nn.embedding(mst.tensor(labels, device=device), weight).numpy(), real[labels])


def test_an_empty_list_of_labels_gives_no_rows(device):
    assert nn.embedding([[], []], mst.ones((4, 3), device=device)).shape == (2, 0, 3)


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask(device):
    x, generator = mst.ones((100, 100), device=device), mst.random.Generator(0, device=device)

    def loss(x):
        y = nn.dropout(x, 0.2, generator=generator)
        return y.sum(), y

    gradient, y = mst.grad(loss, has_aux=True)(x)
    assert set(np.unique(y.numpy())) == {0, 1.25}
    assert (y == 0).mean().item() == pytest.approx(0.2, abs=0.015)
    assert gradient.tolist() == y.tolist() != loss(x)[1].tolist()
    assert nn.dropout(x, 1).sum().item() == 0
    assert nn.dropout(x, 0.9, training=False).tolist() == nn.dropout(x, 0).tolist() == x.tolist()


def test_inplace_writes_the_input():
    x = mst.ones(50)
    assert nn.dropout(x, 0.5, inplace=True, generator=mst.random.Generator(0)) is x
    assert nn.silu(x, inplace=True) is x
    np.testing.assert_allclose(np.unique(x.numpy()), [0, 2 / (1 + exp(-2))], 1e-6)


def test_attention_drops_shares_of_the_softmax(device):
    query, key = (mst.tensor(normal(*shape), device=device) for shape in ((4, 6, 3), (2, 5, 3)))
    value = mst.broadcast_to(mst.eye(5, device=device), (2, 5, 5))
    shares = nn.scaled_dot_product_attention(query, key, value, enable_gqa=True)
    actual = nn.scaled_dot_product_attention(
        query, key, value, dropout_p=0.25, enable_gqa=True, generator=mst.random.Generator(1)
    )
    np.testing.assert_allclose(
        actual.numpy(), nn.dropout(shares, 0.25, generator=mst.random.Generator(1)).numpy(), 1e-5
    )


@pytest.mark.parametrize("label", [-1, 3])
def test_a_bad_label_is_named_under_compile_too(label, device):
    with pytest.raises(IndexError, match=f"cross_entropy expected labels from 0 to 2, got {label}$"):
        mst.compile(nn.cross_entropy)(zeros((1, 3), device=device), mst.tensor([label], device=device)).item()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.linear(zeros((2, 3)), zeros((3, 2))), r"\(out features, in features\)"),
        (lambda: nn.linear(zeros((2, 3)), zeros((4, 3)), zeros(3)), r"bias of shape \(4,\)"),
        (lambda: nn.embedding(mst.tensor([0, -1]), zeros((4, 3))), "labels from 0 to 3, got -1"),
        (lambda: nn.embedding(mst.tensor([4]), zeros((4, 3))), "labels from 0 to 3, got 4"),
        (lambda: nn.embedding(zeros(2), zeros((4, 3))), "integer labels"),
        (lambda: nn.dropout(zeros(2), 1.5), "from 0 to 1 as p"),
        (lambda: nn.dropout(zeros(2), generator=np.random.default_rng()), "mstensor.random.Generator"),
        (lambda: nn.group_norm(zeros((2, 6)), 4), "divides the 6 channels"),
        (lambda: nn.batch_norm(zeros((1, 3)), None, None, training=True), "2 or more values"),
        (lambda: nn.batch_norm(zeros((2, 3)), None, None), "unless it is training"),
        (lambda: nn.mse_loss(zeros((3, 1)), zeros(3)), r"target of the input's shape \(3, 1\)"),
        (lambda: nn.conv1d(zeros((1, 3, 5)), zeros((2, 2, 3))), "expected 2 channels"),
        (lambda: nn.conv_transpose2d(zeros((1, 3, 2, 2)), zeros((2, 3, 1, 1))), "expected 2 channels"),
        (lambda: nn.conv_transpose2d(zeros((1, 2, 2)), zeros((1, 1, 1, 1)), output_padding=1), "below the stride"),
        (lambda: nn.interpolate(zeros((1, 1, 2)), 4, 2.0), "either size or scale_factor"),
        (lambda: nn.interpolate(zeros((1, 1, 2)), 4, mode="bilinear"), "2 further axes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(mst.MSTensorError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda t, w: nn.mse_loss(t, t + 1), 1),
        (lambda t, w: nn.cross_entropy(t[None], [0]), log1p(exp(1))),
        (lambda t, w: nn.batch_norm(t[:, None], None, None, training=True, eps=0), [-1, 1]),
        (lambda t, w: nn.batch_norm(t[:, None], t[:1], w[1:], eps=0), [0, 1]),
        (lambda t, w: nn.linear(t[None], [[-1, 1]]), 1),
        (lambda t, w: t @ w, 1),
        (lambda t, w: mst.vecdot(t, w), 1),
        (lambda t, w: mst.einsum("i,i", t, w), 1),
        (lambda t, w: nn.conv1d(t[None, None], w[None, None]), 1),
        (lambda t, w: nn.conv_transpose2d(t.reshape(1, 2, 1, 1), w.reshape(2, 1, 1, 1)), 1),
    ],
)
def test_close_large_integers_stay_apart(call, expected, device):
    found = call(mst.arange(1_700_000_000, 1_700_000_002, device=device), mst.tensor([-1.0, 1.0], device=device))
    assert found.dtype is mst.float32
    np.testing.assert_allclose(found.numpy().ravel(), expected, 1e-6)
