"""The calling Java thread's mode.

Python's `mode` belongs to an operating system thread, which a virtual thread may leave between two calls. So Java keeps
the state and brings it to each call. Only `recording` stays here: a gradient's lambda runs inside one call.
"""

from collections.abc import Callable
from typing import Any

from mstensor._ir.mode import mode, retaining_threads


def in_callers_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` with one more argument in front: whether the Java thread is in graph mode."""

    def call(lazy: bool, *arguments: object) -> Any:
        if not (lazy or retaining_threads) or lazy == mode.lazy:
            return function(*arguments)
        with mode.set(lazy=lazy, recording=mode.recording):
            return function(*arguments)

    return call
