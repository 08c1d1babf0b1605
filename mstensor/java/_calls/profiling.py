"""Profiles."""

import weakref
from contextlib import ExitStack

from mstensor._io.profiles import Profile
from mstensor.java._holds import Opaque


class _Running:
    """A profile that ends when Java closes it, or forgets it."""

    def __init__(self) -> None:
        block = ExitStack()
        self.profile = block.enter_context(Profile())
        self.stop = weakref.finalize(self, block.close)


def start() -> Opaque:
    """An open profile."""
    return Opaque(_Running())


def stop(running: _Running) -> None:
    """End it, unless it has ended."""
    running.stop()


def table(running: _Running, rows: int) -> str:
    """Its slowest kernels."""
    return running.profile.table(rows)


def save(running: _Running, path: str) -> None:
    """Write its trace."""
    running.profile.save(path)
