"""Answers Java's calls, which name the functions in `mstensor.java._calls`."""

import pkgutil
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from mstensor._base.cancellation import Token
from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor.java import _holds
from mstensor.java._errors import report
from mstensor.java._protocol import (
    BORROW,
    COUNT,
    ERROR,
    FORM,
    FREED,
    FUNCTION,
    INTERRUPTIBLE,
    LOCATION,
    SUBJECT,
    TICKET,
    TIME_ALLOWED,
    TIME_LEFT,
)
from mstensor.java._shortcuts import caller_for, callers
from mstensor.java._wire import Codec


class _CallbackError(MSTensorError):
    """Unwinds Python while Java keeps the exception that its callback threw."""


@cache  # Each class loader asks again.
def _look_up(name: str) -> int:
    function = pkgutil.resolve_name(name if ":" in name else f"mstensor.java._calls.{name.replace('.', ':')}")
    _functions.append(function)
    return _functions.index(function)


_functions: list[Callable[..., object]] = [_look_up]
_known_caller = callers.get
# The calls under way that Java can cancel, by ticket.
interruptible: dict[int, Token] = {}


class Mailbox:
    """Python's end of one mailbox. Java lets one thread use it at a time."""

    def __init__(self, memory: Any, answer_in_java: Any) -> None:
        self._wire = Codec(memoryview(memory).cast("B"), self._make_callback)
        self._answer_in_java = answer_in_java
        self._calls_ended = 0

    def run(self) -> None:
        """Answer the message that Java has left."""
        wire = self._wire
        header = wire.header
        subject = header[SUBJECT]
        try:
            if subject >= 0:
                if freed := header[FREED]:
                    _holds.free(freed)
                caller = _known_caller(header[FORM]) or caller_for(header[FORM])
                try:
                    result = caller(_functions[subject], header, wire)
                finally:
                    self._calls_ended += 1
                wire.write_result(result)
            elif subject == BORROW:
                header[LOCATION] = wire.lend_empty(header[LOCATION], header[COUNT])
            elif subject == INTERRUPTIBLE:
                self._run_interruptibly()
            else:
                wire.end_loans()
        except BaseException as error:  # A cancelled task and a Rust library's panic are no `Exception`s.
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise  # Ctrl-C in a Python host, to which JPype brings it back.
            wire.write(ERROR, *report(error))

    def _run_interruptibly(self) -> None:
        header = self._wire.header
        header[SUBJECT], ticket, time_left = header[FUNCTION], header[TICKET], header[TIME_LEFT]
        with Token(time_left / 1e9, header[TIME_ALLOWED] / 1e9) if time_left else Token() as interruptible[ticket]:
            try:
                self.run()
            finally:
                del interruptible[ticket]

    def _make_callback(self, number: int) -> Callable[..., Any]:
        owner = threading.get_ident(), self._calls_ended

        def call_java(*arguments: object) -> Any:
            if owner != (threading.get_ident(), self._calls_ended):
                raise InvalidValueError("expected a Java callback to run within its call and on its thread")
            self._wire.write(number, *arguments)
            self._answer_in_java.run()
            if self._wire.header[SUBJECT] == ERROR:
                raise _CallbackError("a Java callback threw an exception")
            return self._wire.read()[0]

        return call_java
