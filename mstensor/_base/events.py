"""Tells observers, such as Java's Flight Recorder and open profiles, what the engine is doing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias
from weakref import WeakValueDictionary

Kind: TypeAlias = Literal["load", "trace", "run", "transfer"]
# Takes the kind, the subject and the bytes, and gives the block that the work runs in.
Observer: TypeAlias = Callable[[Kind, str, int], AbstractContextManager[object]]


class KernelRun(NamedTuple):
    """One call of a kernel. The times are nanoseconds of `time.perf_counter_ns`."""

    name: str
    shape: str
    device: str
    thread: int
    start: int
    duration: int


class KernelLog:
    """Where an open profile collects its kernels. A library that times its own adds them in `at_end`."""

    def __init__(self, add: Callable[[KernelRun], None]) -> None:
        self.add = add
        self.at_end = ExitStack()
        self.libraries: dict[object, Any] = {}


class SelfTiming(Protocol):
    """A model whose library times its own kernels, and needs a while to get ready for that."""

    def prepare_for(self, logs: list[KernelLog]) -> None:
        """Get ready to report to these profiles, for as long as the last is open."""


self_timing: WeakValueDictionary[int, SelfTiming] = WeakValueDictionary()
# Both are empty unless somebody is watching, so a hot path tests them first.
observers: list[Observer] = []
kernel_logs: list[KernelLog] = []

_UNOBSERVED = nullcontext()


def span(kind: Kind, subject: str, nbytes: int = 0) -> AbstractContextManager[None]:
    """A block of work on `subject`: a model's or a function's name, or the direction of a transfer."""
    return _observed(kind, subject, nbytes) if observers else _UNOBSERVED


@contextmanager
def _observed(kind: Kind, subject: str, nbytes: int) -> Iterator[None]:
    with ExitStack() as blocks:
        for observer in observers.copy():
            blocks.enter_context(observer(kind, subject, nbytes))
        yield
