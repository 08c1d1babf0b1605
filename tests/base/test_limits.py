"""The limit on the host's memory."""

import gc

import numpy as np
import pytest

import mstensor as mst
from mstensor._base import limits

MIB = 1 << 20
MAKERS = {
    "zeros": lambda _: mst.zeros(MIB, device="cpu"),
    "copies": lambda _: mst.tensor(np.ones(MIB, np.float32), device="cpu"),
    "small results": lambda x: x + 1,
    "products": lambda x: x[:1024, None] @ x[None, :1024],
}


@pytest.fixture(autouse=True)
def ten_spare_mebibytes(monkeypatch):
    gc.collect()
    monkeypatch.setattr(limits.on_cpu, "limit", limits.on_cpu.nbytes + 10 * MIB)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_tensors_stop_at_the_limit_and_go_on_once_some_are_freed(make):
    x, kept, before = mst.ones(16384, device="cpu"), [], mst.stats().cpu_bytes
    with pytest.raises(MemoryError, match=r"within the \d+ bytes of MSTENSOR_MEMORY_LIMIT, got a request for"):
        kept.extend(make(x) for _ in range(1000))
    assert 6 * MIB < mst.stats().cpu_bytes - before <= 10 * MIB
    kept.clear()
    assert make(x).size


def test_a_compiled_functions_intermediates_count_before_they_exist():
    x = mst.ones((1 << 15, 1), device="cpu")
    with pytest.raises(MemoryError, match="MSTENSOR_MEMORY_LIMIT"):
        mst.compile(lambda x: mst.sum(mst.sort(x @ x.T)))(x)


@pytest.mark.parametrize(("text", "nbytes"), [("1000", 1000), ("512m", 1 << 29), ("1.5 GiB", 3 << 29), ("2KB", 2048)])
def test_sizes_are_binary(monkeypatch, text, nbytes):
    monkeypatch.setenv("MSTENSOR_MEMORY_LIMIT", text)
    assert limits.limit_of(limits.HOST) == nbytes
