"""What the calling thread does with the ops that it meets."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mstensor._graph.node import Node


class Deferred(NamedTuple):
    """An action that waits for the thread's next `evaluate`, which calls it with the values of `nodes`."""

    nodes: Sequence[Node]
    action: Callable[[Sequence[Node]], None]


class _Mode(threading.local):
    def __init__(self) -> None:
        self.lazy = False  # Graph mode: results get no value.
        self.recording = False  # Inside a gradient: results remember their inputs.
        self.retains = False  # Either: operands outlive the op.
        self.deferred: list[Deferred] = []

    @contextmanager
    def set(self, *, lazy: bool, recording: bool) -> Iterator[None]:
        """Change the mode for the length of a block."""
        before = self.lazy, self.recording, self.retains
        self.lazy, self.recording, self.retains = lazy, recording, lazy or recording
        try:
            yield
        finally:
            self.lazy, self.recording, self.retains = before


mode = _Mode()
