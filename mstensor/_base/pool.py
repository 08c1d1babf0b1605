"""Keeps released memory for a moment, since fresh memory costs several times a copy into it."""

import os
import sys
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from math import inf
from typing import Any, Generic, TypeVar

IDLE_SECONDS = 2.0
_MOST_BLOCKS = 4096

Block = TypeVar("Block")


def size_class(nbytes: int) -> int:
    """`nbytes` rounded up by at most an eighth, so that shapes which keep changing still find idle blocks."""
    step = 1 << max(0, nbytes.bit_length() - 4)
    return nbytes + -nbytes % step


class _Idle(Generic[Block]):
    __slots__ = ("block", "rank", "since", "size")

    def __init__(self, size: int, block: Block, rank: int) -> None:
        self.size = size
        self.rank = rank
        self.block = block
        self.since = time.monotonic()


class Pool(Generic[Block]):
    """Idle blocks by size, up to `limit` bytes in all. The oldest go first, and none stays for long.

    Finalizers give blocks back from any thread and at any moment, even from inside `take`. So there is no lock:
    whoever removes an entry from `_idle` owns it.
    """

    def __init__(
        self, limit: int, on_drop: Callable[[Block], None] = lambda _: None, on_sweep: Callable[[], None] = lambda: None
    ) -> None:
        self.limit = limit
        self.nbytes = 0
        self._on_drop = on_drop
        self._on_sweep = on_sweep
        self._idle: OrderedDict[_Idle[Block], bool] = OrderedDict()
        self._by_size: dict[int, dict[int, _Idle[Block]]] = {}
        self._countdown = count(-1, -1)
        _pools.append(weakref.ref(self, _pools.remove))

    def take(self, size: int) -> Block | None:
        """The block of this size that has the lowest rank."""
        ranked = self._by_size.get(size)
        while ranked:
            if (entry := ranked.pop(min(ranked, default=0), None)) and self._claim(entry):
                return entry.block
        _start_sweeper()
        return None

    def give(
        self, size: int, block: Block, rank: int | None = None, is_exiting: Callable[[], bool] = sys.is_finalizing
    ) -> None:
        """Offer a block that nothing uses any more. Without ranks, the latest goes first, as it may be in cache."""
        if is_exiting():  # Bound early, since by then every module's globals may be gone.
            return
        if size > self.limit:
            self._on_drop(block)
            return
        self.nbytes += size
        entry = _Idle(size, block, next(self._countdown) if rank is None else rank)
        self._idle[entry] = True
        self._by_size.setdefault(size, {})[entry.rank] = entry
        while self.nbytes > self.limit or len(self._idle) > _MOST_BLOCKS:
            try:
                oldest, _ = self._idle.popitem(last=False)
            except KeyError:  # Another thread has taken the rest, and has yet to count them out.
                return
            self.nbytes -= oldest.size
            self._drop(oldest)

    def clear(self) -> None:
        """Release every idle block."""
        self._drop_idle_since(inf)

    def _sweep(self) -> None:
        self._drop_idle_since(time.monotonic() - IDLE_SECONDS)
        for size, ranked in list(self._by_size.items()):
            if not ranked:  # A block that comes just now is not found, and so is dropped in its turn.
                self._by_size.pop(size, None)
        self._on_sweep()

    def _drop_idle_since(self, moment: float) -> None:
        for entry in list(self._idle):
            if entry.since < moment and self._claim(entry):
                self._drop(entry)

    def _drop(self, entry: _Idle[Block]) -> None:
        self._by_size.get(entry.size, {}).pop(entry.rank, None)
        self._on_drop(entry.block)

    def _claim(self, entry: _Idle[Block]) -> bool:
        claimed = self._idle.pop(entry, False)
        if claimed:
            self.nbytes -= entry.size
        return claimed


_pools: list[weakref.ref[Pool[Any]]] = []
_sweepers: dict[int, threading.Thread] = {}


def clear_pools() -> None:
    """Release all idle memory, on every device."""
    _for_each_pool(Pool.clear)


def _for_each_pool(action: Callable[[Pool[Any]], None]) -> None:
    for reference in _pools:
        if (pool := reference()) is not None:
            action(pool)


def _sweep_forever() -> None:
    while True:
        time.sleep(IDLE_SECONDS)
        _for_each_pool(Pool._sweep)


def _start_sweeper() -> None:
    # Keyed by process, because a thread does not survive a fork.
    process = os.getpid()
    if process not in _sweepers:
        thread = threading.Thread(target=_sweep_forever, name="mstensor-pools", daemon=True)
        if _sweepers.setdefault(process, thread) is thread:
            with suppress(RuntimeError):  # No thread can start at exit or under a tight cap; the bound still holds.
                thread.start()
