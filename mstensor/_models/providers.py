"""Opens ONNX on one of ONNX Runtime's execution providers, and keeps it safe from threads and forks."""

import ctypes
import os
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from mstensor._backends.devices import resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import DeviceError, InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor._base.threads import REQUESTED, environment_defaults
from mstensor._models.webgpu_faults import steered

CPU, CUDA, WEBGPU = "CPUExecutionProvider", "CUDAExecutionProvider", "WebGpuExecutionProvider"
ANY_GPU = "gpu"  # Among providers, it stands for CUDA where that works, and otherwise for WebGPU.
MOST_THREADS = 1024
_FATAL_ONLY = 4  # Errors reach the caller as exceptions, and need not be printed too.
_FOLDER_OF_WEIGHTS = "session.model_external_initializers_file_folder_path"

Provider: TypeAlias = str | tuple[str, dict[str, Any]]

# All WebGPU sessions share one device, which is not safe for threads.
_webgpu_lock = threading.RLock()
_webgpu_process: int | None = None
_warned: set[str] = set()


class Runtime:
    """One of ONNX Runtime's sessions. `model` is ONNX bytes, or the path of a file with any weights beside it."""

    def __init__(self, model: bytes | str, threads: int, providers: Sequence[Provider]) -> None:
        self._on_webgpu = False
        self.session = _open_first_that_works(model, threads, providers)
        self.session._model_bytes = None  # It would keep them for good, beside the weights that it has read.
        self.providers: list[str] = self.session.get_providers()
        self._on_webgpu = WEBGPU in self.providers
        self._is_out_of_reach = False
        # The public method only adds checks, which cost a tenth of a small model's run.
        self._run: Callable[[list[str], dict[str, Array], None], list[Array]] = self.session._sess.run
        _runtimes.add(self)

    def run(self, outputs: list[str], inputs: dict[str, Array]) -> list[Array]:
        """It releases Python's lock while it computes."""
        if self._is_out_of_reach:
            raise DeviceError(
                f"a model on {self.providers[0]} cannot be used in a process that was forked after it was opened: "
                "start workers with multiprocessing's 'spawn' method"
            )
        if not self._on_webgpu:
            return self._run(outputs, inputs, None)
        with _webgpu_lock:
            return self._run(outputs, inputs, None)

    def __del__(self) -> None:
        if self._on_webgpu and not self._is_out_of_reach:
            with _webgpu_lock:
                del self.session, self._run

    def _abandon(self) -> None:
        """Releasing a session waits for threads that only the parent has. On the CPU, it runs on without them."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.session))
        self._is_out_of_reach = self.providers != [CPU]


@cache
def onnx_runtime() -> Any:
    # Its telemetry would report to Microsoft, from a thread that keeps a forked child from ever exiting.
    with environment_defaults(ORT_DISABLE_TELEMETRY=1):
        runtime = require("onnxruntime", "model")
        runtime.get_available_providers()
    return runtime


def checked_threads(threads: int) -> int:
    if not isinstance(threads, int) or not 0 <= threads <= MOST_THREADS:
        raise InvalidValueError(f"expected from 0 to {MOST_THREADS} threads, got {threads!r}")
    return threads


def as_providers(providers: Provider | Sequence[Provider]) -> list[Provider]:
    try:
        return [providers] if isinstance(providers, str) else list(providers)  # type: ignore[arg-type]
    except TypeError:
        raise InvalidTypeError(f"expected a provider's name or a list of them, got {providers!r}") from None


def gpu_provider(model: bytes) -> str:
    """The provider that a model gets on `gpu`. Raises `DeviceError` with the cause if that is the CPU's."""
    session, causes = _try_gpus(model, 1, [ANY_GPU])
    if session is None:
        raise DeviceError(causes)
    with _webgpu_lock:
        provider: str = session.get_providers()[0]
        del session
    return provider


def warn_of_cpu(cause: str) -> None:
    """Say that a GPU was asked for in vain, once for each cause."""
    if cause not in _warned:
        _warned.add(cause)
        warnings.warn(f"this model computes on the CPU, not on a GPU: {cause}", RuntimeWarning, stacklevel=2)


def _name(provider: Provider) -> str:
    return provider if isinstance(provider, str) else provider[0]


def _open_first_that_works(model: bytes | str, threads: int, providers: Sequence[Provider]) -> Any:
    others = [each for each in providers if _name(each) not in (ANY_GPU, WEBGPU)]
    if len(others) == len(providers):
        return _open(model, threads, providers)
    session, causes = _try_gpus(model, threads, providers)
    if session is None:
        session = _open(model, threads, others or [CPU])  # If the model is at fault, this raises and nobody is warned.
        warn_of_cpu(causes)
    return session


def _try_gpus(model: bytes | str, threads: int, providers: Sequence[Provider]) -> tuple[Any, str]:
    """A session on a GPU, or None and the reasons."""
    has_cuda = ANY_GPU in providers and CUDA in onnx_runtime().get_available_providers()
    causes = []
    for gpu, opener in [(CUDA, _open)] * has_cuda + [(WEBGPU, _open_on_webgpu)]:
        try:
            session = opener(model, threads, [gpu if each == ANY_GPU else each for each in providers])
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            causes.append(f"{gpu}: {error if isinstance(error, MSTensorError) else _gist(error)}")
        else:
            if gpu in session.get_providers():
                return session, ""
            causes.append(f"{gpu}: ONNX Runtime could not start it")
    return None, "; ".join(causes)


def _gist(error: Exception) -> str:
    """An error without the C++ file and function that raised it."""
    return re.sub(r"^.* was false\. ", "", str(error).strip(), flags=re.DOTALL)


def _open_on_webgpu(model: bytes | str, threads: int, providers: Sequence[Provider]) -> Any:
    global _webgpu_process  # noqa: PLW0603
    from mstensor._backends.gpu import adapters

    if adapters.is_forked() or _webgpu_process not in (None, os.getpid()):
        raise DeviceError("this process was forked after its parent used the gpu: start workers with 'spawn'")
    if adapters.ranked():
        resolve_device("gpu")  # This raises for an adapter that is listed but does not open, where the plug-in crashes.
    with _webgpu_lock, adapters.driver_environment():
        if not _webgpu_devices():
            raise DeviceError("the plug-in found no adapter")
        _webgpu_process = os.getpid()
        onnx, settings = steered(model)
        options = _options(threads)
        if isinstance(model, str):
            options.add_session_config_entry(_FOLDER_OF_WEIGHTS, str(Path(model).parent))
        listed: list[Provider] = []
        for each in providers:
            if _name(each) == WEBGPU:
                settings |= {} if isinstance(each, str) else each[1]
            listed.append((WEBGPU, settings) if _name(each) == WEBGPU else each)
        if listed in ([(WEBGPU, settings)], [(WEBGPU, settings), CPU]):
            options.add_provider_for_devices(_webgpu_devices()[:1], settings)  # Older releases know no plug-in by name.
            listed = []
        return _session(onnx, options, listed)


@cache
def _webgpu_devices() -> list[Any]:
    runtime, library = onnx_runtime(), require("onnxruntime_ep_webgpu", "model").get_library_path()

    def listed() -> list[Any]:
        return [each for each in runtime.get_ep_devices() if each.ep_name == WEBGPU]

    if not listed():  # The program may have registered it.
        runtime.register_execution_provider_library("mstensor_webgpu", library)
    if not listed():
        # `gpu` takes a software adapter if there is no other. This is a second try, since it prints a warning.
        runtime.unregister_execution_provider_library("mstensor_webgpu")
        with environment_defaults(ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1):
            runtime.register_execution_provider_library("mstensor_webgpu", library)
    return listed()


def _open(model: bytes | str, threads: int, providers: Sequence[Provider]) -> Any:
    return _session(model, _options(threads), providers)


def _options(threads: int) -> Any:
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads or REQUESTED or 0, _FATAL_ONLY
    # Its threads spin between one op and the next, which pays, but not between one run and the next. A longer wait
    # means that another request has the core, and spinning would only hold that up.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.spin_duration_us", "5")
    return options


def _session(model: bytes | str, options: Any, providers: Sequence[Provider]) -> Any:
    # Its fallback would print to standard output, and then try the same again.
    return onnx_runtime().InferenceSession(model, options, list(providers), enable_fallback=False)


def _abandon_all() -> None:
    for runtime in _runtimes:
        runtime._abandon()


_runtimes: weakref.WeakSet[Runtime] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
