"""The host's time for each kernel of a long plan, whose kernels have next to nothing to compute."""

import statistics
import time

import numpy as np

import mstensor as mst
from benchmarks.measuring import Result
from benchmarks.workloads import agree

_KERNELS, _ROUNDS = 400, 51
_TARGETS = {"cpu": 1, "gpu": 8}


def results() -> list[Result]:
    return [
        Result(f"Host time for each of {_KERNELS} kernels on `{device}`", "1 µs", target, _seconds(device), 1e-6)
        for device, target in _TARGETS.items()
    ]


def _seconds(device: str) -> float:
    """The calling thread's processor time, which leaves out a software adapter's own work."""
    turn = np.roll(np.eye(8, dtype="f"), 1, axis=1)
    start, weights = np.linspace(-1, 1, 32, dtype="f").reshape(4, 8), mst.tensor(turn, device=device)

    @mst.compile
    def chain(x: mst.Tensor) -> mst.Tensor:
        for _ in range(_KERNELS):
            x = mst.abs(x @ weights)
        return x

    x, samples = mst.tensor(start, device=device), []
    for _ in range(_ROUNDS):
        before = time.thread_time()
        result = chain(x)
        samples.append(time.thread_time() - before)
        agree(result.numpy(), np.abs(np.roll(start, _KERNELS, axis=1)))
    return statistics.median(samples) / _KERNELS
