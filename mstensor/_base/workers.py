"""Spreads work that lets go of the GIL over the cores."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import TypeVar

from mstensor._base.quiet import quietly
from mstensor._base.threads import THREADS

# Waking a thread costs about as much as this many elementwise steps.
WORK_PER_THREAD = 1 << 19

Item = TypeVar("Item")

# Each thread's limit lies in the C API's thread-specific storage, where native code can read it without the GIL.
_word = ctypes.c_size_t
LIMIT_KEY: int = ctypes.PYFUNCTYPE(_word)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.PYFUNCTYPE(ctypes.c_int, _word)(("PyThread_tss_create", ctypes.pythonapi))(LIMIT_KEY)
_get_limit = ctypes.PYFUNCTYPE(_word, _word)(("PyThread_tss_get", ctypes.pythonapi))
_set_limit = ctypes.PYFUNCTYPE(ctypes.c_int, _word, _word)(("PyThread_tss_set", ctypes.pythonapi))


@contextmanager
def limited(threads: int) -> Iterator[None]:
    """Spread this thread's work over at most so many threads within the block. 0 sets no limit."""
    before = _get_limit(LIMIT_KEY)
    _set_limit(LIMIT_KEY, threads)
    try:
        yield
    finally:
        _set_limit(LIMIT_KEY, before)


class _Offer:
    """Work for one helper, unless its caller is done before any has woken. A future would cost several times more."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work
        self._busy = threading.Lock()
        self._error: BaseException | None = None

    def take(self) -> None:
        with self._busy:
            try:
                if self._work is not None:
                    self._work()
            except BaseException as error:
                self._error = error

    def withdraw(self) -> BaseException | None:
        """Wait for a helper that has begun, and give what it raised."""
        with self._busy:
            self._work = None
        return self._error


@cache
def _offers(process: int) -> SimpleQueue[_Offer] | None:  # Keyed by process, because threads do not survive a fork.
    offers: SimpleQueue[_Offer] = SimpleQueue()
    started = 0

    def serve() -> None:
        while True:
            offers.get().take()

    with suppress(RuntimeError):  # No thread can start at exit, or under a tight cap on memory.
        while started < THREADS - 1:
            threading.Thread(target=serve, name=f"mstensor-{process}", daemon=True).start()
            started += 1
    return offers if started else None


def together(work: Callable[[], None], threads: int) -> None:
    """Run `work` on this thread and on up to `threads` in all. It must leave nothing undone when it returns."""
    helpers, offered = min(threads, THREADS, _get_limit(LIMIT_KEY) or THREADS) - 1, []
    try:
        if helpers > 0 and (offers := _offers(os.getpid())) is not None:
            for _ in range(helpers):
                offered.append(_Offer(work))
                offers.put(offered[-1])
        work()
    finally:
        errors = [each.withdraw() for each in offered]
    for error in filter(None, errors):
        raise error


def share_out(work: Callable[[Iterator[Item]], None], items: Sequence[Item], threads: int) -> None:
    """Run `work` on up to `threads` threads, all drawing from one iterator over `items`, with NumPy's warnings off."""
    together(partial(quietly, work, iter(items)), threads)
