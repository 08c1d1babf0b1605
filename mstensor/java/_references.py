"""Python's weak hold on a Java object, which lets the object's class loader be collected."""

import os
from typing import Any

import jpype


class JavaReference:
    """A `java.lang.ref.WeakReference` that is also empty wherever Java cannot be called."""

    def __init__(self, reference: Any) -> None:
        self._reference = reference
        self._process = os.getpid()

    def get(self) -> Any:
        """The object, or None once it is collected, after the JVM has ended, and in a forked child."""
        return self._reference.get() if os.getpid() == self._process and jpype.isJVMStarted() else None
