"""Holds Ctrl-C back while work is between two states."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at five times the cost.
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Raise `KeyboardInterrupt` only after the block, so that no write is half done and no buffer left mapped.

    It gives the list of the signals so far. Any other handler than Python's own is left alone: it may be a JVM's.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield []
        return
    received: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt
