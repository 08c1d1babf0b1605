"""Spreads blocks of NumPy work over the cores. NumPy releases the GIL inside each call."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from mstensor._base.threads import THREADS

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

# Waking a thread costs about as much as this many elementwise steps.
WORK_PER_THREAD = 1 << 19

Item = TypeVar("Item")


@cache
def _helpers(process: int) -> ThreadPoolExecutor:  # Keyed by process, because threads do not survive a fork.
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(THREADS - 1, f"mstensor-{process}")


def share_out(work: Callable[[Iterator[Item]], None], items: Sequence[Item], threads: int) -> None:
    """Run `work` on up to `threads` threads, this one among them, all drawing from one iterator over `items`."""
    remaining = iter(items)

    def draw() -> None:
        with np.errstate(all="ignore"):
            work(remaining)

    started = []
    # Where no thread can start (at exit, or under a memory cap), this one does all the work.
    with suppress(RuntimeError):
        for _ in range(min(threads, THREADS) - 1):
            started.append(_helpers(os.getpid()).submit(draw))  # noqa: PERF401
    try:
        draw()
    finally:
        for future in started:
            if not future.cancel():
                future.result()
