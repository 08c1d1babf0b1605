"""100 steps of each optimiser against torch's from the same start, and a real classifier."""

import numpy as np
import pytest
import torch
from against_torch import normal
from sklearn.datasets import load_digits
from support import on_the_adapter
from torch.nn import functional

import mstensor as mst
from mstensor import nn, optim
from mstensor._base.stats import counters

START = {"hidden": normal(6, 4) / 2, "last": normal(3, 6) / 2}
POINTS, LABELS = normal(16, 4), np.arange(16) % 3
CASES = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True, "max_grad_norm": 0.2}),
    ("Adam", {"lr": 0.01}),
    ("Adam", {"lr": 1e-3, "betas": (0.0, 0.5), "eps": 0.01, "weight_decay": 0.1, "amsgrad": True, "maximize": True}),
    ("AdamW", {"lr": 0.02, "weight_decay": 0.3}),
]


def loss_of(module, weights, x, labels):
    return module.cross_entropy(
        module.linear(module.silu(module.linear(x, weights["hidden"])), weights["last"]), labels
    )


def torchs_losses(name, settings, start, batches):
    """The learning rate falls by a hundredth at each step."""
    settings, losses = dict(settings), []
    weights = {key: torch.tensor(each, requires_grad=True) for key, each in start.items()}
    limit = settings.pop("max_grad_norm", np.inf)
    optimizer = getattr(torch.optim, name)(weights.values(), **settings)
    for batch in batches:
        optimizer.zero_grad()
        losses.append(loss_of(functional, weights, *map(torch.tensor, batch)))
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), limit)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.99
    return [each.item() for each in losses], {key: each.detach().numpy() for key, each in weights.items()}


def our_losses(name, settings, start, batches, device):
    weights = {key: mst.tensor(each, device=device) for key, each in start.items()}
    optimizer, losses = getattr(optim, name)(weights, **settings), []
    step = mst.compile(lambda *batch: optimizer.minimize(lambda: loss_of(nn, weights, *batch)))
    traces = counters.plan_cache_misses
    for at, batch in enumerate(batches):
        losses.append(step(*(mst.tensor(each, device=device) for each in batch)))
        optimizer.lr *= 0.99
        traces = counters.plan_cache_misses if at == 1 else traces
    assert counters.plan_cache_misses == traces
    return [each.item() for each in losses], {key: each.numpy() for key, each in weights.items()}


# The devices share the rules, so `gpu` takes one case of each optimiser.
@pytest.mark.parametrize(
    ("name", "settings", "device"),
    [*((*each, "cpu") for each in CASES), *((*CASES[at], "gpu") for at in (2, 3, 5))],
    ids=str,
)
def test_100_steps_follow_torchs(name, settings, device):
    run = name, settings, START, [(POINTS, LABELS)] * 100
    with on_the_adapter(device):
        losses, weights = our_losses(*run, device)
    expected_losses, expected_weights = torchs_losses(*run)
    assert abs(losses[-1] / losses[0] - 1) > 0.02
    np.testing.assert_allclose(losses, expected_losses, 5e-5)
    mst.tree_map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-5), weights, expected_weights)


def test_a_classifier_of_digits_reaches_torchs_accuracy():
    pictures, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    pictures, labels = np.float32(pictures[order] / 16), labels[order]
    batches = [(pictures[at : at + 100], labels[at : at + 100]) for at in range(0, 1400, 100)] * 15
    run = "AdamW", {"lr": 0.03}, {"hidden": normal(32, 64) / 8, "last": normal(10, 32) / 8}, batches

    def accuracy(weights):
        hidden = pictures[1400:] @ weights["hidden"].T
        return np.mean(np.argmax(hidden / (1 + np.exp(-hidden)) @ weights["last"].T, 1) == labels[1400:])

    ours, theirs = accuracy(our_losses(*run, "cpu")[1]), accuracy(torchs_losses(*run)[1])
    assert ours >= max(theirs - 0.003, 0.95)


@pytest.mark.parametrize("norm_type", [1, 2, np.inf])
@pytest.mark.parametrize("limit", [0.5, 100])
def test_clipping_is_torchs(norm_type, limit):
    theirs = [torch.zeros(each.shape) for each in START.values()]
    for parameter, gradient in zip(theirs, START.values(), strict=True):
        parameter.grad = torch.tensor(gradient)
    norm = torch.nn.utils.clip_grad_norm_(theirs, limit, norm_type)
    tree = {"a": [mst.tensor(START["hidden"]), None], "b": mst.tensor(START["last"])}
    clipped = optim.clip_grad_norm(tree, limit, norm_type)
    assert clipped["a"][1] is None
    assert optim.grad_norm(tree, norm_type).item() == pytest.approx(norm.item())
    for actual, expected in zip((clipped["a"][0], clipped["b"]), theirs, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected.grad.numpy(), 1e-6)


def test_clipping_survives_squares_that_overflow():
    for dtype, large in (mst.float16, 1e4), (mst.float32, 1e25):
        clipped = optim.clip_grad_norm(mst.tensor([3 * large, 4 * large], dtype), 1.0)
        assert (clipped.dtype, clipped.tolist()) == (dtype, pytest.approx([0.6, 0.8], 1e-3))
