"""Stops a thread's work when its deadline passes, when Java interrupts it, or at Ctrl-C.

Work runs inside a `Token`, which any thread may cancel. Our own loops poll with `if cancelled: check()`, which costs
one truth test until something is cancelled. A library that computes for long without us is told by `run_stoppably`.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from numbers import Real
from threading import get_ident
from typing import Self, TypeVar

from mstensor._base import alarms
from mstensor._base.errors import CancelledError, DeadlineError, InvalidTypeError, InvalidValueError

POLL_SECONDS = 0.02

Result = TypeVar("Result")

# The open tokens that were cancelled, of all threads, each with the error to raise.
cancelled: dict["Token", CancelledError] = {}
_open: set["Token"] = set()
_stoppers: dict[int, Callable[[], object]] = {}
_stopping = threading.Lock()
_shielded: set[int] = set()


class Token:
    """A block of one thread's work, which is cancelled after `seconds` if those are given. Blocks nest.

    Where `seconds` are what is left of a deadline, `allowed` is its whole length, for the message.
    """

    __slots__ = ("_allowed", "_seconds", "_thread")

    def __init__(self, seconds: float | None = None, allowed: float | None = None) -> None:
        self._seconds = seconds
        self._allowed = allowed or seconds
        self._thread = 0

    def __enter__(self) -> Self:
        self._thread = get_ident()
        _open.add(self)
        if self._seconds is not None:
            if self._seconds > 0:
                alarms.set_alarm(self._expire, time.monotonic() + self._seconds)
            else:
                self._expire()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread = 0
        _open.discard(self)
        if self._seconds is not None:
            alarms.clear_alarm(self._expire)
        if cancelled:
            cancelled.pop(self, None)

    def cancel(self, error: CancelledError) -> None:
        """Make the block raise `error` at its next check. After the block, this does nothing."""
        # Each side writes before it reads what the other writes, so no lock is needed until something is cancelled.
        cancelled.setdefault(self, error)
        with _stopping:
            stop = _stoppers.get(self._thread)
            if not self._thread:
                cancelled.pop(self, None)
            elif stop is not None:
                stop()

    def _expire(self) -> None:
        self.cancel(DeadlineError(f"expected the work to end within {self._allowed:g} seconds, so it was stopped"))


def deadline(seconds: float | None) -> Token:
    """Limit the time of this thread's work inside a `with` block. None sets no limit.

    After `seconds`, a model's run, a compiled function, an evaluation or a wait for the GPU raises `TimeoutError`, at
    the latest when the kernel under way ends. Deadlines nest, and the earliest one counts.
    """
    if seconds is not None:
        if isinstance(seconds, bool) or not isinstance(seconds, Real):
            raise InvalidTypeError(f"expected a number of seconds or None, got {type(seconds).__name__}")
        if math.isnan(seconds):
            raise InvalidValueError("expected a number of seconds, got nan")
        seconds = float(seconds)
    return Token(seconds)


def check() -> None:
    """Raise if this thread's work is cancelled."""
    thread = get_ident()
    if thread not in _shielded:
        for token, error in cancelled.copy().items():
            if token._thread == thread:
                raise copy(error) from None


def is_possible() -> bool:
    """Whether this thread's work can be cancelled, so that a wait that can stop is worth its cost."""
    thread = get_ident()
    return any(token._thread == thread for token in _open.copy())


@contextmanager
def shielded() -> Iterator[None]:
    """A block in which `check` never raises, for work that must not be left half done."""
    thread = get_ident()
    is_outermost = thread not in _shielded
    _shielded.add(thread)
    try:
        yield
    finally:
        if is_outermost:
            _shielded.discard(thread)


def wait(attempt: Callable[..., bool]) -> None:
    """Repeat `attempt(timeout=...)`, such as a lock's `acquire`, until it succeeds or this thread is cancelled."""
    while not attempt(timeout=POLL_SECONDS):
        check()


def run_stoppably(stop: Callable[[], object], work: Callable[..., Result], *arguments: object) -> Result:
    """`work(*arguments)`, which lets go of the GIL and fails soon after another thread calls `stop`.

    That failure becomes the cancellation's error, or `KeyboardInterrupt`. `stop` is never called after this returns.
    """
    thread = get_ident()
    _stoppers[thread] = stop
    try:
        if cancelled:
            check()
        if thread == alarms.main_thread:
            return alarms.hearing_ctrl_c(_stop_main_thread, work, arguments)
        return work(*arguments)
    except Exception:
        check()
        raise
    finally:
        del _stoppers[thread]
        if _stopping.locked():
            with _stopping:
                pass


def _stop_main_thread() -> None:
    with _stopping:
        if stop := _stoppers.get(alarms.main_thread):
            stop()


def _unlock_in_child() -> None:
    global _stopping  # noqa: PLW0603
    _stopping = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)
