"""The JPype side of the bridge: answers Java's `Engine`, in whichever host."""

import ctypes
from typing import Any

import jpype
import jpype.nio

from mstensor._base.stats import kept_elsewhere
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds
from mstensor.java._mailbox import Mailbox
from mstensor.java._references import JavaReference
from mstensor.java._wire import check_dimensions


class Engine:
    """The engine, attached to the core that the JVM's class loaders share."""

    current: "Engine | None" = None

    def __init__(self, core: Any) -> None:
        self._core = core
        core.attach(
            lambda method, arguments: getattr(self, str(method))(*arguments), lambda key: _holds.release(int(key))
        )
        jpype.JConversion("com.mindspore.MSTensor", instanceof=Tensor)(lambda _, tensor: self.wrap(tensor))
        Engine.current = self

    def java_class(self, name: str) -> Any:
        """One of our classes, by its name under `com.mindspore`. JPype keeps it, and so its loader, for good."""
        return jpype.JClass(f"com.mindspore.{name}", loader=self._core.loader())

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
        return jpype.JProxy("java.lang.Runnable", {"run": Mailbox(memory, answer_in_java).run})

    def window(self, address: int, length: int) -> Any:
        # A buffer made from the array itself would keep the array until Java's garbage collector ran.
        return jpype.nio.convertToDirectBuffer((ctypes.c_ubyte * int(length)).from_address(int(address)))

    def epochs(self) -> Any:
        return jpype.nio.convertToDirectBuffer(_holds.epochs)

    def hold(self, value: Any) -> Any:
        return jpype.JLong(_holds.hold_object(value))

    def count_with(self, reference: Any) -> None:
        counter = JavaReference(reference)

        def count() -> tuple[int, int]:
            found = counter.get()
            tensors, nbytes = (0, 0) if found is None else found.call()
            return int(tensors), int(nbytes)

        kept_elsewhere.append(count)
