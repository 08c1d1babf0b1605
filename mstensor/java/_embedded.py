"""Python's start-up as the guest of a JVM. `mstensor_jni.c` calls `start` once."""

import ctypes
import gc
import io
import os
import signal
import site
import sys

import _jpype
import jpype

from mstensor._base.errors import MissingDependencyError
from mstensor.java._engine import AttachedEngine
from mstensor.java._installation import JNI_LIBRARY
from mstensor.java._logs import send_to_java


def start() -> None:
    """Connect JPype to the running JVM, and give Java the engine."""
    # Importing `signal` claims Ctrl-C if nobody has, as under -Xrs.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # Until `behave_as_guest`, a collection here could set off a full one of the host's heap.
    library = ctypes.PyDLL(str(JNI_LIBRARY))
    if not library.mstensor_hide_hooks():
        raise MissingDependencyError("expected an OpenJDK-based JVM, got one that keeps its shutdown hooks elsewhere")
    try:
        jpype.startJVM(jvmpath=JNI_LIBRARY, classpath=[], interrupt=True)
    finally:
        library.mstensor_restore_hooks()
    if sys.flags.isolated:
        _add_users_packages()
    behave_as_guest(AttachedEngine(jpype.JClass("java.lang.Thread").currentThread().getThreadGroup()))


def _add_users_packages() -> None:
    """A runtime jar's Python takes them after its own, so that nothing on the machine can replace a part of it."""
    named = jpype.JClass("java.lang.System").getProperty("mstensor.python.path", "")
    for folder in filter(None, str(named).split(os.pathsep)):
        site.addsitedir(folder)
    sys.path += filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))


def behave_as_guest(engine: AttachedEngine) -> None:
    """Adapt a Python that will never be finalised, and whose host's pauses matter."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    send_to_java(engine.core)
    # JPype has each side's collector set off the other's. The host's heap is not ours to collect at every growth of
    # the process, and Python's turn is brief once it can skip what start-up made.
    gc.callbacks.remove(_jpype._collect)
    gc.freeze()
    gc.enable()
