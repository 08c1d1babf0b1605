"""Where integers meet floats, the result is rounded and the operands are not."""

import operator

import numpy as np
import pytest
from support import assert_matches, on_the_adapter

import mstensor as mst
from mstensor._backends.gpu.device import Gpu

TIMES = np.arange(1_700_000_000, 1_700_000_010)
COMPARISONS = operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt


def in_every_mode(function, *tensors):
    return function(*tensors), mst.compile(function)(*tensors)


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_comparisons_agree_with_numpy(dtype, device):
    times = TIMES.astype(dtype)
    x = mst.tensor(times, device=device)
    for compare in COMPARISONS:
        for number in 1.7e9, 1_700_000_004.5, -0.5, 1e30, np.inf, np.nan:
            assert_matches(compare(x, number), compare(times, number))
            assert_matches(compare(number, x), compare(number, times))
    assert_matches(x == [1_700_000_001.0], times == 1_700_000_001)
    for floats in np.float32([1.7e9]), np.float16([60_000]):
        for result in in_every_mode(operator.gt, x, mst.tensor(floats, device=device)):
            assert_matches(result, times > floats)


def test_searchsorted_agrees_with_numpy(device):
    x, floats = mst.tensor(TIMES, device=device), np.float32([1.7e9, 1.8e9])
    assert mst.searchsorted(x, [1_700_000_004.5, 1.7e9], "right").tolist() == [5, 1]
    assert mst.searchsorted(x, mst.tensor(floats, device=device), "right").tolist() == [1, 10]
    assert mst.searchsorted(mst.tensor(floats, device=device), x[:2]).tolist() == [0, 1]
    large = mst.tensor([2**62, 2**62 + 1, 2**63 + 1], "uint64", device=device)
    assert mst.searchsorted(large, mst.tensor([-1, 2**62 + 1], device=device)).tolist() == [0, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - 1.7e9,
        lambda x: -1_700_000_000.5 + x,
        lambda x: x - np.float32([1.7e9]),
        lambda x: x % 7.5,
        lambda x: (x % 3600.0) // 2.5,
    ],
)
def test_close_integers_stay_apart(function, device):
    for result in in_every_mode(function, mst.tensor(TIMES, device=device)):
        assert_matches(result, function(TIMES).astype("f"))


def test_statistics_of_close_integers(device):
    x, offsets = mst.tensor(TIMES, device=device), np.arange(10.0)
    assert_matches(x - x.mean(), offsets - 4.5)
    assert_matches(mst.softmax(x), (np.exp(offsets) / np.exp(offsets).sum()).astype("f"))
    assert_matches(mst.nn.log_softmax(x), (offsets - np.log(np.exp(offsets).sum())).astype("f"))
    assert_matches(mst.nn.layer_norm(x, 10, eps=0), ((offsets - 4.5) / offsets.std()).astype("f"))
    assert mst.tensor([1, 2], "int16", device=device).mean().dtype == mst.float32


def test_only_the_result_has_to_fit_float16(device):
    count, rate = mst.tensor([100_000], "int32", device=device), mst.tensor([0.01], "float16", device=device)
    for function, expected in [
        (lambda n, r: n * r, 1000),
        (lambda n, r: r * 60_000 / n, 0.006),
        (lambda n, r: n @ r[:, None], 1000),
        (lambda n, r: r * 65_536, 655.5),
        (lambda n, r: r * 1e6 * 1e-8, 1e-4),
    ]:
        for result in in_every_mode(function, count, rate):
            assert_matches(result, np.float16([expected]))


def test_a_large_exponent_keeps_its_parity(device):
    exponents = mst.tensor([2**24 + 1, 2**24, 3, -1, 0], device=device)
    assert ((-1.0) ** exponents).tolist() == [-1, 1, -1, -1, 1]
    bases = mst.tensor([-2.0, 0, 0, 2], device=device)
    assert mst.grad(lambda x: (x ** mst.tensor([3, 1, 2, -1], device=device)).sum())(bases).tolist() == [
        12,
        1,
        0,
        -0.25,
    ]


def test_common_mixtures_need_no_float64():
    device = Gpu("no float64", float64=False)
    x = mst.tensor([0, 1, 2**30], "int32", device=device)
    with on_the_adapter(device):
        results = 1.0 - x, x + 0.5, x * 1e9, x / 3, (x > 0.5).astype("float32")
    np.testing.assert_allclose([each.tolist()[1] for each in results], [0, 1.5, 1e9, 1 / 3, 1], 1e-6)
