"""Python as the host."""

import ctypes
import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError, MissingDependencyError, MSTensorError
from mstensor._base.version import __version__
from mstensor._tensor.tensor import Tensor
from mstensor.java import _holds, _installation

if TYPE_CHECKING:
    from mstensor.java._engine import AttachedEngine

PathLike = str | os.PathLike[str]

_FORKED = (
    "expected the process that started the JVM, got a child forked from it, where Java's threads do not exist. "
    "Start workers with multiprocessing's 'spawn' method"
)

_starting = threading.Lock()
_forked = False


def start(classpath: PathLike | Iterable[PathLike] = (), *, options: Iterable[str] = ()) -> None:
    """Start a JVM in this process, with mstensor's jar and `classpath`; `options` are the JVM's, such as "-Xmx2g".

    If a JVM is running already, this connects to it and adds `classpath`. Reach Java classes through JPype.
    """
    import jpype

    from mstensor.java._engine import AttachedEngine

    if isinstance(classpath, str | os.PathLike):
        classpath = os.fspath(classpath).split(os.pathsep)
    _refuse_in_forked_child()
    entries, options = list(classpath), list(options)
    with _starting:
        if not jpype.isJVMStarted():
            start_jvm(entries, ["-Xrs", *options])  # Signals stay with Python.
        elif options:
            raise InvalidValueError(f"expected no options, since the JVM is running already, got {options}")
        else:
            for entry in entries if AttachedEngine.current else [*entries, jar()]:
                jpype.addClassPath(entry)
        if AttachedEngine.current is None:
            connect()


def to_java(tensor: Tensor) -> Any:
    """The `com.mindspore.MSTensor` for the same tensor. It starts a JVM if there is none."""
    if not isinstance(tensor, Tensor):
        raise InvalidTypeError(f"expected a Tensor, got {type(tensor).__name__}")
    return _engine().wrap(tensor)


def from_java(tensor: Any) -> Tensor:
    """The `Tensor` behind a `com.mindspore.MSTensor`."""
    if not isinstance(tensor, _engine().java_class("MSTensor")):
        raise InvalidTypeError(f"expected a com.mindspore.MSTensor, got {type(tensor).__name__}")
    if key := tensor.getMSTensorPtr():
        _engine().java_class("internal.Handle").promote(key)
    found: Tensor | None = _holds.objects.get(int(key))
    if found is None:
        raise FreedError("expected a live tensor, got one that was freed or never made")
    return found


def jar() -> str:
    """The path of this installation's jar."""
    if not _installation.JAR.exists():
        raise MissingDependencyError(_installation.NO_JAR)
    return str(_installation.JAR)


def jvm_library() -> str:
    """The path of the JVM that Python would start."""
    import jpype

    try:
        return str(jpype.getDefaultJVMPath())
    except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException) as error:
        raise MissingDependencyError("found no JVM. Install JDK 11 or later, and point JAVA_HOME at it") from error


def start_jvm(classpath: Iterable[PathLike], options: Iterable[str]) -> None:
    """Start the JVM, with none of JPype's signal handlers."""
    import jpype

    jpype.startJVM(*options, classpath=[jar(), *classpath], jvmpath=jvm_library(), interrupt=True)


def connect() -> "AttachedEngine":
    """Give the engine to the JVM that Python has started."""
    import jpype

    from mstensor.java._engine import AttachedEngine

    jar_version = str(jpype.JClass("com.mindspore.internal.Host").version())
    if mismatch := _installation.version_mismatch(jar_version, __version__):
        raise MissingDependencyError(mismatch)
    core = jpype.JClass("com.mindspore.internal.core.Core")(__version__)
    engine = AttachedEngine(core)
    # JPype runs these hooks to their end before it takes itself apart.
    jpype.JClass("org.jpype.JPypeContext").getInstance().addShutdownHook(core.closer())
    if _installation.JNI_LIBRARY.exists():
        core.keepThreadStates(str(_installation.JNI_LIBRARY), ctypes.pythonapi._handle)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_abandon_jvm)
    return engine


def _abandon_jvm() -> None:
    """In a forked child, a Java call or JPype's exit would wait for ever on a thread that was not copied."""
    global _forked  # noqa: PLW0603
    import _jpype
    import jpype.config

    _forked = True
    # This is what JPype's shutdown hook ends with. Every later call raises JVMNotRunning, and no object is released.
    native = ctypes.PyDLL(_jpype.__file__)
    native.Java_org_jpype_JPypeContext_onShutdown(None, None, ctypes.c_void_p.in_dll(native, "JPContext_global"))
    jpype.config.onexit = False
    jpype.JVMNotRunning.__str__ = lambda _: _FORKED


def _refuse_in_forked_child() -> None:
    if _forked:
        raise MSTensorError(_FORKED)


def _engine() -> "AttachedEngine":
    from mstensor.java._engine import AttachedEngine

    _refuse_in_forked_child()
    while AttachedEngine.current is None:
        start()
    return AttachedEngine.current
