"""The JPype side of the bridge: implements Java's `Engine`, in whichever host."""

import ctypes
from typing import Any

import jpype
import jpype.nio

from mstensor._base.errors import MissingDependencyError
from mstensor._base.version import __version__
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds
from mstensor.java._installation import version_mismatch
from mstensor.java._mailbox import Mailbox
from mstensor.java._wire import check_dimensions


class Engine:
    """The engine, connected to the `com.mindspore` classes of one class loader."""

    current: "Engine | None" = None

    def __init__(self, loader: Any = None) -> None:
        self._loader = loader
        host = self.java_class("internal.Host")
        if mismatch := version_mismatch(str(host.version()), __version__):
            raise MissingDependencyError(mismatch)
        host.attach(jpype.JProxy(self.java_class("internal.Engine"), inst=self))
        jpype.JConversion("com.mindspore.MSTensor", instanceof=Tensor)(lambda _, tensor: self.wrap(tensor))
        Engine.current = self

    def java_class(self, name: str) -> Any:
        """One of our classes, by its name under `com.mindspore`."""
        return jpype.JClass(f"com.mindspore.{name}", loader=self._loader)

    def wrap(self, tensor: Tensor) -> Any:
        """A new Java wrapper of `tensor`."""
        check_dimensions(tensor.shape)  # Raised here, it is Python's error and not Java's.
        key = _holds.hold_tensor(tensor)
        try:
            return self.java_class("internal.Bridge").call("tensor.find", jpype.JLong(key))
        finally:
            _holds.release(key)

    def connect(self, memory: Any, answer_in_java: Any) -> Any:
        """See `Engine.java`, as for the two methods below."""
        return jpype.JProxy("java.lang.Runnable", inst=Mailbox(memory, answer_in_java))

    def window(self, address: int, length: int) -> Any:
        # A buffer made from the array itself would keep the array until Java's garbage collector ran.
        return jpype.nio.convertToDirectBuffer((ctypes.c_ubyte * int(length)).from_address(int(address)))

    def epochs(self) -> Any:
        return jpype.nio.convertToDirectBuffer(_holds.epochs)
