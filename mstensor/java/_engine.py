"""The JPype side of the bridge: answers Java's `Engine`, in whichever host."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jpype
import jpype.nio

from mstensor._base import events, limits, settings
from mstensor._base.stats import kept_elsewhere, stats
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds
from mstensor.java._errors import name_of
from mstensor.java._mailbox import Mailbox
from mstensor.java._references import JavaReference
from mstensor.java._wire import check_dimensions

_PREFIX = "mstensor."


class AttachedEngine:
    """The engine, attached to the core that the JVM's class loaders share."""

    current: "AttachedEngine | None" = None

    def __init__(self, core: Any) -> None:
        self.core = core
        self._begin_event: Any = None
        properties = jpype.JClass("java.lang.System").getProperties()
        names = [name for name in map(str, properties.stringPropertyNames()) if name.startswith(_PREFIX)]
        settings.overrule({name.removeprefix(_PREFIX): str(properties.getProperty(name)) for name in names})
        limits.read_host_limit()
        core.attach(
            lambda method, arguments: getattr(self, str(method))(*arguments),
            lambda key: _holds.release(int(key)),
            min(map(limits.limit_of, (limits.HOST, limits.GPU))),
        )
        limits.collectors.append(lambda: jpype.isJVMStarted() and core.collect())
        jpype.JConversion("com.mindspore.MSTensor", instanceof=Tensor)(lambda _, tensor: self.wrap(tensor))
        AttachedEngine.current = self

    def java_class(self, name: str) -> Any:
        """One of our classes, by its name under `com.mindspore`. JPype keeps it, and so its loader, for good."""
        return jpype.JClass(f"com.mindspore.{name}", loader=self.core.loader())

    def wrap(self, tensor: Tensor) -> Any:
        """A new Java wrapper of `tensor`."""
        check_dimensions(tensor.shape)  # Raised here, it is Python's error and not Java's.
        key = _holds.hold_tensor(tensor)
        try:
            return self.java_class("internal.Bridge").call("tensor.find", jpype.JLong(key))
        finally:
            _holds.release(key)

    def connect(self, memory: Any, answer_in_java: Any) -> Any:
        """See `Engine.java`, as for the methods below."""
        return jpype.JProxy("java.lang.Runnable", inst=Mailbox(memory, answer_in_java))

    def window(self, address: int, length: int) -> Any:
        # A buffer made from the array itself would keep the array until Java's garbage collector ran.
        return jpype.nio.convertToDirectBuffer((ctypes.c_ubyte * int(length)).from_address(int(address)))

    def epochs(self) -> Any:
        return jpype.nio.convertToDirectBuffer(_holds.epochs)

    def hold(self, value: Any) -> Any:
        return jpype.JLong(_holds.hold_object(value))

    def counter(self, name: Any) -> Any:
        return jpype.JLong(stats()[str(name)])

    def record_with(self, begin: Any) -> None:
        """Report spans to Flight Recorder through `begin`, or stop for None."""
        if begin is not None:
            self._begin_event = begin
            if self._as_event not in events.observers:
                events.observers.append(self._as_event)
        elif self._as_event in events.observers:
            events.observers.remove(self._as_event)

    @contextmanager
    def _as_event(self, kind: events.Kind, subject: str, nbytes: int) -> Iterator[None]:
        if not jpype.isJVMStarted():  # As in a forked child.
            yield
            return
        end, failure = self._begin_event.apply(kind, subject.encode(errors="replace").decode()), None
        try:
            yield
        except BaseException as error:
            failure = name_of(error)
            raise
        finally:
            end.accept(failure, nbytes)

    def count_with(self, reference: Any) -> None:
        counter = JavaReference(reference)

        def count() -> tuple[int, int, int]:
            found = counter.get()
            tensors, on_cpu, on_gpu = (0, 0, 0) if found is None else found.call()
            return int(tensors), int(on_cpu), int(on_gpu)

        kept_elsewhere.append(count)
