"""Convolution and pooling at the edges of their types and settings."""

import tracemalloc

import numpy as np
import pytest
from support import assert_same_bits

import mstensor as mst


@pytest.mark.parametrize(
    ("pixel", "weight", "expected"),
    [
        (np.uint8(200), np.uint8(1), np.int32(800)),
        (np.uint8(255), np.int8(-128), np.int32(-130_560)),
        (np.int16(30_000), np.int16(30_000), np.int64(3_600_000_000)),
    ],
)
def test_sums_of_narrow_integers_do_not_wrap(pixel, weight, expected, device):
    x, w = (mst.tensor(np.full((1, 1, 2, 2), each), device=device) for each in (pixel, weight))
    for form in mst.nn.conv2d, mst.compile(mst.nn.conv2d):
        assert_same_bits(form(x, w), np.full((1, 1, 1, 1), expected))


FAR = 1 << 13
CENTRE = np.pad([[1.0]], 1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, w: mst.nn.conv2d(x, w[..., :1, :1], stride=FAR, padding=FAR), CENTRE),
        (lambda x, w: mst.nn.conv2d(x, w, padding=FAR, dilation=FAR), np.ones((4, 4))),
        (lambda x, w: mst.nn.max_pool2d(x, 3, 1, FAR, FAR), np.ones((4, 4))),
    ],
)
def test_padding_takes_no_memory(function, expected, device):
    def both(x, w):
        return function(x, w), mst.grad(lambda each: mst.sum(function(*each)))((x, w))[0]

    x, w = mst.ones((1, 1, 4, 4), device=device), mst.ones((1, 1, 3, 3), device=device)
    tracemalloc.start()
    try:
        for form in both, mst.compile(both):
            result, gradient = form(x, w)
            np.testing.assert_array_equal(result.numpy()[0, 0], expected)
            assert gradient.numpy().sum() == expected.sum()
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
