"""Padding that is far wider than what it repeats."""

import numpy as np
import pytest
from support import assert_same_bits, counting

import mstensor as mst


@pytest.mark.parametrize("mode", ["wrap", "reflect", "symmetric", "edge"])
def test_wide_padding_takes_a_few_kernels(mode, device):
    array, widths = np.arange(6, dtype="f").reshape(2, 3), ((7, 2), (100_001, 50_000))
    with counting() as growth:
        padded = mst.pad(mst.tensor(array, device=device), widths, mode)
    assert_same_bits(padded, np.pad(array, widths, mode))
    assert growth.gpu_dispatches < 30


@pytest.mark.parametrize("mode", ["wrap", "reflect", "constant"])
def test_padding_past_the_size_limit_is_refused(mode, device):
    with pytest.raises(mst.MSTensorError, match=r"bytes|room"):
        mst.pad(mst.ones(2, device=device), (0, 10**15), mode)
