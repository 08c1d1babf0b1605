"""Keeps Python's cycle collector out of work that makes very many short-lived objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 1 << 30


@contextmanager
def paused_collector() -> Iterator[None]:
    """A large graph would otherwise cause full collections, whose time grows with all that the process holds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For imports, which leave no garbage. What they make joins the oldest generation without being searched."""
    with paused_collector():
        yield
        if not gc.get_freeze_count():  # What the program has frozen must stay so.
            gc.freeze()
            gc.unfreeze()


@contextmanager
def without_full_collections() -> Iterator[None]:
    """For users' code, whose young garbage must still be collected."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        if old != _NEVER:  # Or an outer block, perhaps another thread's, will put it back.
            gc.set_threshold(young, middle, old)
