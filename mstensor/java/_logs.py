"""Sends what Python would write to standard error to Java's `System.Logger`, when the application is Java's."""

import io
import logging
import os
import sys
import threading
from typing import Any, TextIO

_ROOT = "com.mindspore.python"
_LEVELS = (logging.ERROR, "ERROR"), (logging.WARNING, "WARNING"), (logging.INFO, "INFO"), (logging.NOTSET, "DEBUG")
_RENAMED = {"root": _ROOT, "py.warnings": f"{_ROOT}.warnings"}


class _ToJava(logging.Handler):
    def __init__(self, core: Any) -> None:
        super().__init__()
        self._core = core
        self._process = os.getpid()

    def createLock(self) -> None:  # noqa: N802
        """Java's handlers have their own locks, and one of them may wait for a thread that is logging here."""
        self.lock = None

    def handle(self, record: logging.LogRecord) -> bool:
        self.emit(record)
        return True

    def emit(self, record: logging.LogRecord) -> None:
        try:
            level = next(name for least, name in _LEVELS if record.levelno >= least)
            self.send(_RENAMED.get(record.name, f"{_ROOT}.{record.name}"), level, self.format(record))
        except Exception:  # As in every handler, a bad record must not fail the code that logs it.
            self.handleError(record)

    def send(self, logger: str, level: str, text: str) -> None:
        encoded = text.rstrip().encode(errors="backslashreplace")
        if os.getpid() == self._process:
            self._core.log(logger, level, encoded.decode())
        else:  # A forked child has no JVM.
            os.write(2, encoded + b"\n")


class _Stderr(io.RawIOBase):
    name = "<stderr>"

    def __init__(self, handler: _ToJava) -> None:
        self._handler = handler

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        """A child process that is given this stream writes to the real one."""
        return 2

    def write(self, data: Any) -> int:
        if text := bytes(data).decode(errors="replace").strip("\r\n"):
            self._handler.send(f"{_ROOT}.stderr", "WARNING", text)
        return len(data)


def send_to_java(core: Any) -> None:
    """Redirect logs, warnings, the errors of Python's threads and `sys.stderr`. What code prints stays its output."""
    handler = _ToJava(core)
    logging.getLogger().addHandler(handler)
    logging.getLogger("mstensor").setLevel(logging.DEBUG)  # Java's configuration decides.
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_error
    stream: TextIO = io.TextIOWrapper(_Stderr(handler), "utf-8", "backslashreplace", line_buffering=True)
    sys.stderr = stream


def _log_thread_error(failure: threading.ExceptHookArgs) -> None:
    if not isinstance(failure.exc_value, SystemExit):
        name = failure.thread.name if failure.thread else "?"
        logging.getLogger("threading").error("the thread %s failed", name, exc_info=failure.exc_value)
