"""Tells devices when a kernel's sizes are unlikely to come again, so that they are not worth code of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

sizes_vary = ContextVar("sizes_vary", default=False)


@contextmanager
def planning(is_varying: bool) -> Iterator[None]:
    """A block whose tasks are prepared with this hint."""
    token = sizes_vary.set(is_varying)
    try:
        yield
    finally:
        sizes_vary.reset(token)
