"""One thread that acts for others while they are inside a library: at a set time, or at Ctrl-C."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")

_LONGEST_SLEEP = 3600.0
_NO_SIGNAL = b"\0"

main_thread = threading.main_thread().ident or 0
_alarms: dict[Callable[[], None], float] = {}
_starting = threading.Lock()


class _Clock:
    """Sleeps on a socket, since that is all that Python's C handler of signals can write to."""

    running: "_Clock | None" = None

    def __init__(self) -> None:
        import socket

        self._reader, self.writer = socket.socketpair()
        self.writer.setblocking(False)
        self.wakes_at = math.inf
        self.on_ctrl_c: Callable[[], None] | None = None
        # Where signals went before us, as to asyncio's loop, which must still hear of them.
        self.displaced = -1
        threading.Thread(target=self._serve, name="mstensor-alarms", daemon=True).start()

    def wake(self) -> None:
        with suppress(BlockingIOError):  # Then it has enough to wake it.
            self.writer.send(_NO_SIGNAL)

    def _serve(self) -> None:
        while True:
            self.wakes_at = math.inf  # An alarm that is set during the search must wake us again.
            self.wakes_at = earliest = _ring_those_due()
            self._reader.settimeout(min(max(earliest - time.monotonic(), 1e-4), _LONGEST_SLEEP))
            with suppress(TimeoutError):
                self._hear(self._reader.recv(256).replace(_NO_SIGNAL, b""))

    def _hear(self, signals: bytes) -> None:
        if signals and self.displaced >= 0:
            with suppress(OSError):
                _forward(signals, self.displaced)
        action = self.on_ctrl_c
        # Under any other handler, Ctrl-C need not mean that the work should stop.
        if action and signal.SIGINT in signals and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            action()


def set_alarm(action: Callable[[], None], when: float) -> None:
    """Have `action` called at a time of `time.monotonic`. It must be quick, and must not raise."""
    clock = _Clock.running or _start()
    _alarms[action] = when
    if when < clock.wakes_at:
        clock.wake()


def clear_alarm(action: Callable[[], None]) -> None:
    """Take an alarm back. One that is ringing still rings."""
    _alarms.pop(action, None)


def hearing_ctrl_c(action: Callable[[], None], work: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
    """`work(*arguments)` on the main thread. Python's handler waits for that to end, but `action` is called at once."""
    try:
        clock = _Clock.running or _start()
    except (RuntimeError, OSError):  # No thread can start at exit, or under a tight cap on memory.
        return work(*arguments)
    clock.on_ctrl_c = action
    displaced = clock.displaced = signal.set_wakeup_fd(clock.writer.fileno())
    try:
        return work(*arguments)
    finally:
        # Ctrl-C is raised after the first call from here on, so that call is the last thing to do.
        clock.on_ctrl_c = None
        signal.set_wakeup_fd(displaced)


def _ring_those_due() -> float:
    """Gives the time of the next alarm."""
    now, earliest = time.monotonic(), math.inf
    for action, when in _alarms.copy().items():
        if when > now:
            earliest = min(earliest, when)
        elif _alarms.pop(action, None) is not None:
            action()
    return earliest


def _forward(signals: bytes, descriptor: int) -> None:
    if os.name != "nt":
        os.write(descriptor, signals)
        return
    import socket

    with socket.socket(fileno=socket.dup(descriptor)) as target:
        target.send(signals)


def _start() -> _Clock:
    with _starting:
        clock = _Clock.running = _Clock.running or _Clock()
    return clock


def _start_again_in_child() -> None:
    global main_thread, _starting
    main_thread, _starting, _Clock.running = threading.get_ident(), threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_again_in_child)
