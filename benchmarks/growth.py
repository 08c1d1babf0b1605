"""How time and peak memory grow from each size to ten times it. Peak memory is read from Linux's /proc."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import vision, workloads
from benchmarks.measuring import sample
from benchmarks.rows import MEGA
from mstensor._base.pool import clear_pools

HEADER = "Work", "On", "Time at 10×", "Extra memory", "Extra memory at 10×"


def _arithmetic(work: workloads.Work, scale: int, device: str) -> Callable[[], Any]:
    side = round(1024 * scale ** (1 / 3) / 64) * 64
    arrays = workloads.operands(*([side, side] if work is workloads.product else [16 * MEGA * scale]))
    return workloads.ours(work, arrays, device, graph=work is workloads.chain)


def _round_trip(scale: int, device: str) -> Callable[[], Any]:
    source, target = workloads.operands(16 * MEGA * scale)
    return lambda: mst.tensor(source, device=device).numpy(out=target)


def _preprocess(scale: int, device: str) -> Callable[[], Any]:
    pictures = [np.full((1080, 1700, 3), 7, np.uint8)] * scale

    def run() -> None:
        batch, _ = mst.vision.preprocess(pictures, device=device)
        batch.device.synchronize()

    return run


def _decode(scale: int, device: str) -> Callable[[], Any]:
    return partial(mst.vision.decode, mst.tensor(np.stack([vision.head_output()] * scale), device=device))


def _stack(scale: int, device: str) -> Callable[[], Any]:
    parts = [mst.full(4, each, device=device) for each in range(2000 * scale)]
    return lambda: mst.stack(parts).numpy()


def _pad(scale: int, device: str) -> Callable[[], Any]:
    x = mst.ones(2, device=device)
    return lambda: float(mst.pad(x, (0, MEGA * scale), "reflect")[-1])


_CASES: dict[str, Callable[[int, str], Callable[[], Any]]] = {
    "Add, 64 MiB result": partial(_arithmetic, workloads.add),
    "Ten fused ops, 64 MiB result": partial(_arithmetic, workloads.chain),
    "Sum of 64 MiB": partial(_arithmetic, workloads.total),
    "1024³ matmul, then 2176³": partial(_arithmetic, workloads.product),
    "64 MiB in and out": _round_trip,
    "Stack 2,000, then 20,000 small tensors": _stack,
    "Pad two elements by 1, then 10 million": _pad,
    "Preprocess, 1 then 10 pictures": _preprocess,
    "Decode, 1 then 10 outputs": _decode,
}


def table() -> Iterator[tuple[str, ...]]:
    for name, prepare in _CASES.items():
        for device in ("cpu", "gpu"):
            (time, memory), (later_time, later_memory) = (_cost(prepare(scale, device), device) for scale in (1, 10))
            yield name, device, f"{later_time / time:.1f}×", f"{memory} MiB", f"{later_memory} MiB"


def _cost(run: Callable[[], Any], device: str) -> tuple[float, int]:
    """Seconds, and the most MiB beyond the inputs, both from an empty pool as a program's first call has it."""

    def cold() -> None:
        run()
        clear_pools()

    seconds = statistics.median(sample(cold) for _ in range(3))
    mst.sum(mst.ones(2, device=device)).item()  # A submit makes wgpu release what the pool dropped.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status("VmRSS")
    run()
    return seconds, (_status("VmHWM") - before) // 1024


def _status(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])
