"""The native convolutions and pools against torch, on whole numbers whose sums are exact in any order."""

import os

import numpy as np
import pytest
import torch
from support import assert_matches, assert_same_bits, small_numbers

import mstensor as mst
from mstensor._backends.cpu.native import calls
from mstensor._ops.packed import PACKED_CONVOLVE

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1")) ** 2
ARRANGED = {"conv2d", "packed_conv2d", "depthwise_conv2d", "max_pool2d", "max_pool2d_channels_last"}


def on_cpu(array):
    return mst.tensor(array, device="cpu")


def random_layer(rng):
    """The shapes of pictures and of weights, and the settings."""
    kinds = [(1, *rng.integers(1, 70, 2)), (3, *rng.integers(1, 20, 2)), (rng.integers(2, 99), 1, 1), (1, 600, 9)]
    groups, inputs, outputs = map(int, [*kinds, (1, *rng.integers(1, 5, 2))][rng.integers(5)])
    taps, stride, dilation, padding = (
        tuple(rng.integers(*bounds, 2).tolist()) for bounds in ((1, 7 if inputs < 30 else 4), (1, 4), (1, 3), (0, 4))
    )
    area = rng.integers(11, 90 if groups * inputs < 9 else 20, 2).tolist()
    shapes = (int(rng.integers(1, 3)), groups * inputs, *area), (groups * outputs, inputs, *taps)
    return *shapes, (stride, padding, dilation, groups)


def check_random_layer(seed):
    pictures, kernels, settings = random_layer(np.random.default_rng(seed))
    dtype = "f8" if seed % 5 == 4 else "f4"
    arrays = [small_numbers(shape, dtype, seed) for shape in (pictures, kernels, kernels[:1])]

    def f(nn, join, x, weight, bias):
        y = nn.conv2d(x, weight, bias, *settings).clip(-5, None) if seed % 2 else nn.conv2d(x, weight, None, *settings)
        both = join([y, y * 2], 1)
        return y, nn.max_pool2d(both, 3, 2, 1, 1, seed % 3 == 0), nn.avg_pool2d(y, (3, 2), 1, 1)

    expected = f(torch.nn.functional, torch.cat, *map(torch.from_numpy, arrays))
    x, *weights = map(on_cpu, arrays)
    actual = mst.compile(lambda x: f(mst.nn, lambda parts, axis: mst.concat(parts, axis=axis), x, *weights))(x)
    for ours, theirs in zip(actual, expected, strict=True):
        assert_matches(ours, theirs.numpy())


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_any_layer_agrees_with_torch(seed, processor, numpy_calls):
    check_random_layer(seed)
    assert not ARRANGED.intersection(numpy_calls)


@pytest.mark.parametrize("seed", range(9 * ROUNDS))
def test_repeated_inputs_long_rows_of_taps_and_wide_dilations(seed, processor, numpy_calls):
    rng = np.random.default_rng(seed)
    groups, inputs, outputs = [(7, 1, rng.integers(1, 6)), (1, rng.integers(1, 5), 9), (1, 200, 6)][seed % 3]
    taps, dilation = ((2, rng.integers(2, 600)), (1, 1)) if seed % 3 == 1 else ((4, 3), rng.integers(1, 20, 2).tolist())
    spans = [int(count - 1) * step + 1 for count, step in zip(taps, dilation, strict=True)]
    padding = [int(rng.integers(each + 3)) * int(rng.integers(3) > 0) for each in spans]
    area = [max(span - 2 * pad, 1) + rng.integers(20) for span, pad in zip(spans, padding, strict=True)]
    x, weight = small_numbers((2, groups * inputs, *area), seed=seed), small_numbers((groups * outputs, inputs, *taps))
    settings = rng.integers(1, 4, 2).tolist(), padding, dilation, groups
    expected = torch.nn.functional.conv2d(torch.from_numpy(x), torch.from_numpy(weight), None, *settings)
    assert_matches(
        mst.compile(lambda x, w: mst.nn.conv2d(x, w, None, *settings))(on_cpu(x), on_cpu(weight)), expected.numpy()
    )
    assert not ARRANGED.intersection(numpy_calls)


@pytest.mark.parametrize(("inputs", "groups"), [(8, 1), (8, 2), (8, 8), (4, 4), (3, 1)])
def test_an_epilogue_that_gives_up_leaves_the_arranged_layer_to_numpy(inputs, groups, numpy_calls):
    x, weight = small_numbers((2, inputs, 6, 7)) * np.float32(2**30), small_numbers((8, inputs // groups, 3, 2))
    f = mst.compile(lambda x, w: mst.nn.max_pool2d(mst.sin(mst.nn.conv2d(x, w, None, 1, 1, 1, groups)), 2))
    sums = torch.nn.functional.conv2d(torch.from_numpy(x), torch.from_numpy(weight), None, 1, 1, 1, groups)
    expected = torch.nn.functional.max_pool2d(sums.sin(), 2).numpy()
    np.testing.assert_allclose(f(on_cpu(x), on_cpu(weight)).numpy(), expected, atol=1e-6)
    assert ARRANGED.intersection(numpy_calls)


def test_integers_are_convolved_exactly():
    x, weight = (np.random.default_rng(0).integers(-3000, 3000, shape, "i4") for shape in ((1, 6, 9, 9), (7, 6, 2, 2)))
    expected = torch.nn.functional.conv2d(torch.from_numpy(x).double(), torch.from_numpy(weight).double(), padding=1)
    actual = mst.compile(lambda x, w: mst.nn.conv2d(x, w, padding=1))(on_cpu(x), on_cpu(weight))
    assert_same_bits(actual, expected.numpy().astype("i4"))


def check_random_gradients(seed):
    pictures, kernels, settings = random_layer(np.random.default_rng(seed))
    arrays = [small_numbers(shape, "f8" if seed % 5 == 4 else "f4", seed) for shape in (pictures, kernels)]

    def loss(nn, x, weight):
        y = nn.conv2d(x, weight, None, *settings)
        y = nn.max_pool2d(y, 3, 2, 1) if seed % 2 else y
        return (y * y.clip(-2.5, 2.5)).sum()

    leaves = [torch.tensor(each, requires_grad=True) for each in arrays]
    expected = torch.autograd.grad(loss(torch.nn.functional, *leaves), leaves)
    gradient = mst.grad(lambda both: loss(mst.nn, *both))
    for ours, theirs in zip(mst.compile(gradient)(list(map(on_cpu, arrays))), expected, strict=True):
        assert_matches(ours, theirs.numpy())
    return gradient, arrays, expected


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_any_gradients_agree_with_torch(seed, processor, numpy_calls):
    gradient, arrays, expected = check_random_gradients(seed)
    assert not numpy_calls
    for ours, theirs in zip(gradient(list(map(on_cpu, arrays))), expected, strict=True):
        assert_matches(ours, theirs.numpy())


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_sums_too_long_for_the_native_gradients_are_left_to_numpy(groups, numpy_calls):
    x, weight = (
        mst.full((1, 6, 1, 9000) if groups == 6 else (9000, 6, 1, 1), 0.1, device="cpu"),
        np.ones((6, 6 // groups, 1, 1), "f"),
    )
    found = mst.compile(mst.grad(lambda w, x: mst.nn.conv2d(x, w, groups=groups).sum()))(on_cpu(weight), x)
    np.testing.assert_allclose(found.numpy(), 900, 1e-4)
    assert any(name.endswith("weight_gradient") for name in numpy_calls)


@pytest.mark.parametrize(("dtype", "groups", "is_native"), [("u1", 1, True), ("i1", 2, True), ("u1", 2, False)])
def test_bytes_sum_in_32_bits(dtype, groups, is_native, monkeypatch, numpy_calls):
    if not is_native:
        monkeypatch.delitem(calls._LAUNCHERS, PACKED_CONVOLVE)
    x, weight = (
        np.random.default_rng(0).integers(0, 256, shape, "u1") for shape in ((2, 24, 9, 8), (14, 24 // groups, 3, 2))
    )
    x, weight = x.view(dtype), weight.view("i1")
    expected = torch.nn.functional.conv2d(
        *(torch.tensor(each, dtype=float) for each in (x, weight)), None, 2, 1, 1, groups
    )
    f = mst.compile(lambda x, w: mst.nn.conv2d(x.astype("int32"), w.astype("int32"), None, 2, 1, 1, groups))
    assert_same_bits(f(on_cpu(x), on_cpu(weight)), expected.numpy().astype("i4"))
    assert (not numpy_calls) == is_native
