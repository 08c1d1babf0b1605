"""What the calling thread does with the ops that it meets."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakSet

from mstensor._base.errors import InvalidValueError


class DeferredAction(NamedTuple):
    """An action that waits for the thread's next `evaluate`, which calls it with the values of `nodes`."""

    nodes: Sequence[Any]
    action: Callable[[Sequence[Any]], None]


class _Mode(threading.local):
    def __init__(self) -> None:
        self.lazy = False  # Graph mode: results get no value.
        self.recording = False  # Inside a gradient: results remember their inputs.
        self.retains = False  # Either: operands outlive the op.
        self.deferred: list[DeferredAction] = []
        self.targets: list[Any] = []  # The nodes that the open gradients are taken with respect to.
        self.tape: WeakSet[Any] = WeakSet()  # The values that remember their inputs for those gradients.
        self.capture: Any = None  # While `compile` traces, its `Capturer`.
        self.batch: object = None  # While `vmap` runs its function, a token for that call.
        self._graph_blocks = 0

    @contextmanager
    def set(self, *, lazy: bool, recording: bool) -> Iterator[None]:
        """Change the mode for the length of a call."""
        before = self._graph_blocks, self.recording
        self._become(int(lazy), recording)
        try:
            yield
        finally:
            self._become(*before)

    @contextmanager
    def graph_block(self) -> Iterator[None]:
        """Graph mode lasts while any such block is open. Coroutines and generators may leave theirs in any order."""
        self._become(self._graph_blocks + 1, self.recording)
        try:
            yield
        finally:
            self._become(max(self._graph_blocks - 1, 0), self.recording)

    def _become(self, graph_blocks: int, recording: bool) -> None:
        self._graph_blocks, self.lazy, self.recording = graph_blocks, graph_blocks > 0, recording
        self.retains = self.lazy or recording
        (retaining_threads.add if self.retains else retaining_threads.discard)(threading.get_ident())


mode = _Mode()
# While it is empty, the quickest ops need not ask `mode`, which costs as much as a call.
retaining_threads: set[int] = set()


def refuse_in_trace(what: str, remedy: str) -> None:
    """Raise if `compile` is tracing, since `what` would happen once and not at each call."""
    if mode.capture is not None:
        raise InvalidValueError(f"compile expected work that it can replay, got {what}: {remedy}")
