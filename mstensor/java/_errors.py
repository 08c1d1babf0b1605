"""The text in which a Python exception reaches Java."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from mstensor._base.errors import MSTensorError


def report(error: BaseException) -> str:
    """The type and the message, and then the traceback."""
    # A syntax error's source comes before that line, indented, and notes come after it.
    summary = next(line for line in traceback.format_exception_only(error) if not line.startswith(" "))
    return summary + _traceback(error)


@contextmanager
def in_users_code() -> Iterator[None]:
    """Our own errors reach Java without a traceback, but in a user's code the place matters."""
    try:
        yield
    except MSTensorError as error:
        raise MSTensorError(f"{error}\n{_traceback(error)}") from None


def _traceback(error: BaseException) -> str:
    """It starts where the bridge ends."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("mstensor.java."):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
