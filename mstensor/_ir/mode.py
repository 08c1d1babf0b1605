"""What the calling thread does with the ops that it meets."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mstensor._ir.node import Node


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


mode = _Mode()
