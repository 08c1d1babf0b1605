"""The form in which a Python exception reaches Java's `Failures`."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from types import TracebackType

from mstensor._base import errors
from mstensor._base.errors import MSTensorError
from mstensor.java import _protocol

_MOST_FRAMES = 100
# The first that fits decides.
_KINDS: tuple[tuple[tuple[type[BaseException], ...], int], ...] = (
    ((errors.DeadlineError,), _protocol.TIMED_OUT),
    ((errors.CancelledError,), _protocol.INTERRUPTED),
    ((MemoryError,), _protocol.MEMORY_ERROR),
    ((errors.ModelFileError, errors.FileError), _protocol.FILE_ERROR),
    ((errors.FreedError, errors.DeviceError), _protocol.STATE_ERROR),
    (
        (errors.InvalidValueError, errors.InvalidTypeError, errors.InvalidIndexError, errors.ExportError),
        _protocol.ARGUMENT_ERROR,
    ),
    ((MSTensorError,), _protocol.OTHER_ERROR),
    ((BaseException,), _protocol.PYTHON_ERROR),
)


class _InUsersCodeError(Exception):
    def __init__(self, error: MSTensorError) -> None:
        self.error = error


def report(error: BaseException) -> tuple[int, str, str, str, str, list[tuple[str, str, str, int]]]:
    """Its kind, Java's message, Python's own summary, type and traceback, and its frames from the innermost."""
    shows_place = not isinstance(error, MSTensorError)
    if isinstance(error, _InUsersCodeError):
        error = error.error
    start = _past_the_bridge(error.__traceback__)
    text = "".join(traceback.format_exception(type(error), error, start)).rstrip()
    # A syntax error's source comes before that line, indented, and notes come after it.
    summary = next(line for line in traceback.format_exception_only(error) if not line.startswith(" ")).rstrip()
    message = str(error) if isinstance(error, MSTensorError) else summary
    frames = [
        (str(frame.f_globals.get("__name__")), frame.f_code.co_qualname, PurePath(frame.f_code.co_filename).name, line)
        for frame, line in reversed([(frame, line or 0) for frame, line in traceback.walk_tb(start)][-_MOST_FRAMES:])
    ]
    kind = next(kind for types, kind in _KINDS if isinstance(error, types))
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    return kind, f"{message}\n{text}" if shows_place else message, summary, name, text, frames


def name_of(error: BaseException) -> str:
    """The name of its class or, for one of ours, of the built-in that the manual calls it by."""
    classes = type(error).__mro__
    built_in = next(each for each in classes if each.__module__ == "builtins")
    return (built_in if isinstance(error, MSTensorError) and built_in is not Exception else classes[0]).__name__


@contextmanager
def in_users_code() -> Iterator[None]:
    """The messages of our own errors have no traceback, but in a user's code the place matters."""
    try:
        yield
    except MSTensorError as error:
        raise _InUsersCodeError(error) from None


def _past_the_bridge(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__", "").startswith("mstensor.java."):
        frames = frames.tb_next
    return frames
