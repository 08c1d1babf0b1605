"""Values and gradients of `mst.nn` against `torch.nn.functional`."""

from functools import partial

import numpy as np
import pytest
import torch
from against_torch import check_with_gradients, normal
from torch.nn import functional

import mstensor as mst
from mstensor import nn

LABELS = np.array([[2, 0, 2], [4, 1, 2]])
SHARES = np.abs(normal(3, 4)).clip(0, 1)

# A function, its operands as shapes or arrays, and its settings.
CASES = [
    ("linear", [(2, 3, 4), (5, 4), (5,)], {}),
    ("linear", [(4,), (4,)], {}),
    ("embedding", [LABELS, (5, 3)], {}),
    ("embedding", [LABELS, (5, 3)], {"padding_idx": -3}),
    ("rms_norm", [(2, 3, 4)], {"normalized_shape": (3, 4), "eps": 0.1}),
    ("conv1d", [(2, 4, 9), (6, 2, 3), (6,)], {"stride": 2, "padding": 3, "dilation": 2, "groups": 2}),
    ("conv1d", [(3, 7), (2, 3, 3)], {"padding": "same"}),
    ("conv_transpose2d", [(2, 3, 4, 5), (3, 2, 3, 3), (2,)], {"stride": 2, "padding": 1, "output_padding": 1}),
    ("conv_transpose2d", [(4, 3, 3), (4, 3, 2, 3)], {"stride": (1, 3), "padding": (2, 0), "groups": 2, "dilation": 2}),
    ("interpolate", [(2, 2, 3, 5)], {"size": (7, 3)}),
    ("interpolate", [(1, 2, 5, 6)], {"scale_factor": 1.7, "mode": "bilinear"}),
    ("interpolate", [(1, 2, 5, 6)], {"size": (9, 4), "mode": "bicubic", "align_corners": True}),
    ("interpolate", [(1, 2, 13, 6)], {"size": (4, 9), "mode": "bilinear", "antialias": True}),
    ("mse_loss", [(3, 4), (3, 4)], {}),
    ("mse_loss", [(3, 4), (3, 4)], {"reduction": "none"}),
    ("binary_cross_entropy_with_logits", [normal(3, 4) * 30, SHARES], {}),
    ("cross_entropy", [(2, 5, 3), LABELS], {"ignore_index": 4, "label_smoothing": 0.2}),
    ("cross_entropy", [(3, 4), SHARES], {"reduction": "none"}),
]


def arrays_of(operands):
    return [normal(*each, seed=at) if isinstance(each, tuple) else each for at, each in enumerate(operands)]


@pytest.mark.parametrize(("name", "operands", "settings"), CASES, ids=[f"{each[0]} {each[2]}" for each in CASES])
def test_values_and_gradients(name, operands, settings, device):
    ours, theirs = (partial(getattr(module, name), **settings) for module in (nn, functional))
    check_with_gradients(ours, theirs, arrays_of(operands), device)


def _weights(module, *values):
    return torch.tensor(values, dtype=torch.float64) if module is functional else np.float32(values)


WITH_MODULE = {
    "group_norm": (lambda m, x, w, b: m.group_norm(x, 2, w, b), [(2, 4, 3, 2), (4,), (4,)]),
    "rms_norm": (lambda m, x, w: m.rms_norm(x, (4,), w), [(3, 4), (4,)]),
    "batch_norm": (lambda m, x, w, b: m.batch_norm(x, None, None, w, b, training=True), [(3, 2, 4), (2,), (2,)]),
    "weighted classes": (
        lambda m, x, y: m.cross_entropy(x, y, _weights(m, 1, 0, 3, 2, 5), ignore_index=1, label_smoothing=0.1),
        [(2, 5, 3), LABELS],
    ),
    "weighted positives": (
        lambda m, x, y: m.binary_cross_entropy_with_logits(
            x, y, _weights(m, 1, 0, 3, 2), reduction="sum", pos_weight=_weights(m, 4, 1, 0.5, 2)
        ),
        [(3, 4), SHARES],
    ),
    "weighted squares": (lambda m, x, y: m.mse_loss(x, y, weight=_weights(m, 1, 0, 3)), [(3,), (3,)]),
}


@pytest.mark.parametrize("name", WITH_MODULE)
def test_functions_with_weights(name, device):
    call, operands = WITH_MODULE[name]
    ours, theirs = (lambda *each, m=module: call(m, *each) for module in (nn, functional))
    check_with_gradients(ours, theirs, arrays_of(operands), device)


@pytest.mark.parametrize("mode", ["nearest-exact", "area", "bilinear", "bicubic"])
def test_a_factor_that_keeps_the_length(mode):
    """Values alone, since torch's own gradient takes this for a copy."""
    x, settings = normal(1, 2, 5, 7), {"scale_factor": 1.1, "mode": mode}
    expected = functional.interpolate(torch.tensor(x), **settings)
    np.testing.assert_allclose(nn.interpolate(mst.tensor(x, device="cpu"), **settings), expected, atol=1e-5)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "area", "linear", "bilinear", "bicubic", "trilinear"])
def test_interpolate_at_drawn_sizes(mode):
    random = np.random.default_rng(len(mode))
    for _ in range(40):
        rank = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}.get(mode) or random.integers(1, 4)
        x, settings = normal(1, 2, *random.integers(2, 14, rank).tolist()), {"mode": mode}
        if random.integers(2):
            settings["size"] = random.integers(1, 20, rank).tolist()
        else:
            settings["scale_factor"] = random.choice([0.5, 0.7, 1, 1.6, 2, 2.5, 3], rank).tolist()
            settings["recompute_scale_factor"] = bool(random.integers(2))
        if "linear" in mode or mode == "bicubic":
            settings["align_corners"] = bool(random.integers(2))
            settings["antialias"] = rank == 2 and bool(random.integers(2))
        expected = functional.interpolate(torch.tensor(x), **settings).numpy()
        actual = nn.interpolate(mst.tensor(x, device="cpu"), **settings).numpy()
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, err_msg=f"{x.shape} {settings}", strict=True)


def test_batch_norm_moves_its_statistics_in_place(device):
    ours, theirs = [mst.zeros(3, device=device), mst.ones(3, device=device)], [torch.zeros(3), torch.ones(3)]
    gradient = mst.grad(lambda x: (nn.batch_norm(x, *ours, training=True, momentum=0.3) ** 3).sum())
    for step in range(3):
        x = normal(4, 3, 2, seed=step) * 2 + 5
        gradient(mst.tensor(x, device=device))
        functional.batch_norm(torch.tensor(x), *theirs, training=True, momentum=0.3)
    np.testing.assert_allclose([each.numpy() for each in ours], [each.numpy() for each in theirs], 1e-5)
