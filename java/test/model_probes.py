"""Lets a Java test hold up the runs of a model, and count its transfers."""

import threading
from collections.abc import Callable
from functools import cache

from mstensor._backends.gpu.transfers import Transfers
from mstensor._models.session import Session

_real_run = Session.run
_opened = threading.Event()
_waiting: list[Session] = []


def close_gate() -> None:
    """Hold every run until the gate opens."""
    _opened.clear()
    _waiting.clear()

    def run(session: Session, *arguments: object) -> object:
        _waiting.append(session)
        assert _opened.wait(60)
        return _real_run(session, *arguments)

    Session.run = run


def at_gate() -> tuple[int, int]:
    """How many runs have come, and to how many sessions."""
    return len(_waiting), len(set(_waiting))


def open_gate() -> None:
    Session.run = _real_run
    _opened.set()


def transfers() -> int:
    """How many copies have gone to or from a GPU since the first call."""
    return len(_transfers())


@cache
def _transfers() -> list[None]:
    seen: list[None] = []

    def counted(real: Callable[..., None]) -> Callable[..., None]:
        return lambda *arguments: seen.append(real(*arguments))

    Transfers.upload, Transfers.download = counted(Transfers.upload), counted(Transfers.download)
    return seen
