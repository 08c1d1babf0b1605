"""A model on ONNX Runtime, kept safe from threads and forks."""

import ctypes
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from mstensor._backends.devices import resolve_device
from mstensor._base.cancellation import run_stoppably, wait
from mstensor._base.dtypes import Array
from mstensor._base.errors import DeviceError, ModelFileError, MSTensorError
from mstensor._base.extras import require
from mstensor._base.threads import CORES, REQUESTED, environment_defaults
from mstensor._models.files import Content, HeldBytes, HeldFile
from mstensor._models.onnx_file import OnnxFile
from mstensor._models.providers import CPU, CUDA, WEBGPU, Provider, onnx_runtime
from mstensor._models.runtime_faults import byte_products_saturate, guarded, may_meet_faults, wrong_ops
from mstensor._models.runtime_work import is_small
from mstensor._models.webgpu_faults import with_workarounds

_FATAL_ONLY = 4  # Errors reach the caller as exceptions, and need not be printed too.
_BEYOND_IT = re.compile(
    "NOT_IMPLEMENTED|Unsupported model IR version|official support for domain|not a registered|during initialization"
)

# All WebGPU sessions share one device, which is not safe for threads.
_webgpu_lock = threading.RLock()
_webgpu_process: int | None = None


class UnsupportedError(ModelFileError):
    """The model may be whole, but ONNX Runtime cannot run it."""


class Runtime:
    """One of ONNX Runtime's sessions, on an ONNX model or a file in its own format.

    Raises `DeviceError` if the first of `providers` does not start.
    """

    def __init__(
        self, model: OnnxFile | Content, threads: int, providers: Sequence[Provider], profile: str = ""
    ) -> None:
        self._on_webgpu = self._is_out_of_reach = False
        self.opened_with = threads, providers
        self.session = open_session(model, threads, providers, profile)
        self.providers: list[str] = self.session.get_providers()
        self._on_webgpu = WEBGPU in self.providers
        if providers[0].name not in self.providers:
            raise DeviceError("ONNX Runtime could not start it")
        self._spare: list[tuple[Any, partial[None]]] = []
        _runtimes.add(self)

    def run(self, outputs: list[str], inputs: dict[str, Array]) -> list[Array]:
        """It releases Python's lock while it computes, and stops after the op under way if its thread is cancelled."""
        if self._is_out_of_reach:
            raise DeviceError(
                f"a model on {self.providers[0]} cannot be used in a process that was forked after it was opened: "
                "start workers with multiprocessing's 'spawn' method"
            )
        try:
            options, stop = self._spare.pop()
        except IndexError:
            options = onnx_runtime().RunOptions()
            options.log_severity_level, stop = _FATAL_ONLY, partial(setattr, options, "terminate", True)
        if self._on_webgpu:
            wait(_webgpu_lock.acquire)
        try:
            results: list[Array] = run_stoppably(stop, self.session.run, outputs, inputs, options)
        finally:
            if self._on_webgpu:
                _webgpu_lock.release()
        if not options.terminate:
            self._spare.append((options, stop))
        return results

    def __del__(self) -> None:
        if self._on_webgpu and not self._is_out_of_reach:
            with _webgpu_lock:
                del self.session

    def _abandon(self) -> None:
        """Releasing a session waits for threads that only the parent has. On the CPU, it runs on without them."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.session))
        self._is_out_of_reach = self.providers != [CPU]


def open_session(model: OnnxFile | Content, threads: int, providers: Sequence[Provider], profile: str = "") -> Any:
    """The first provider must be there. Of the others, those that are not are left out.

    With `profile`, it times its kernels into a file whose path starts so.
    """
    available = onnx_runtime().get_available_providers()
    if providers[0].name not in (WEBGPU, *available):
        raise DeviceError(f"the installed ONNX Runtime has only {available}")
    providers = [providers[0], *(each for each in providers[1:] if each.name in available and each.name != WEBGPU)]
    # TF32, which is on by default, keeps only 10 bits of each float32 in a product.
    providers = [Provider(name, {"use_tf32": "0", **own} if name == CUDA else own) for name, own in providers]
    try:
        if not isinstance(model, OnnxFile) and may_meet_faults(model):
            model = as_onnx(model)
        if isinstance(model, OnnxFile):
            if wrong := wrong_ops(model):
                raise UnsupportedError(f"ONNX Runtime gives wrong values for {', '.join(wrong)}")
            model = guarded(model)
            if threads != 1 and providers[0].name == CPU and is_small(model, _open_plainly):
                threads = 1
        if providers[0].name == WEBGPU:
            return _open_on_webgpu(model, _options(threads, profile), providers)
        return _session(model, _options(threads, profile), providers)
    except (MSTensorError, Warning):  # The program may have made warnings errors.
        raise
    except Exception as error:  # ONNX Runtime's errors have no base of their own.
        # Without the C++ file and function that raised it.
        gist = re.sub(r"^.* was false\. ", "", str(error).strip(), flags=re.DOTALL)
        is_ours_to_try = providers[0].name != CPU or _BEYOND_IT.search(str(error))
        raise (UnsupportedError if is_ours_to_try else ModelFileError)(gist) from error


def as_onnx(model: Content) -> OnnxFile:
    """The graph of an `.ort` file, in a form that can be edited. ONNX Runtime gives that only as a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        _open_plainly(model, str(path))
        return OnnxFile(HeldBytes(path.read_bytes()))


def _open_plainly(model: OnnxFile | Content, copy_to: str = "") -> Any:
    options = _options(1, "")
    options.optimized_model_filepath = copy_to
    options.graph_optimization_level = onnx_runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
    return _session(model, options, [Provider(CPU)])


def _open_on_webgpu(model: OnnxFile | Content, options: Any, providers: Sequence[Provider]) -> Any:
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
        model, settings = with_workarounds(model) if isinstance(model, OnnxFile) else (model, {})
        settings |= {name: str(value) for name, value in providers[0].options.items()}
        if all(each.name == CPU for each in providers[1:]):
            options.add_provider_for_devices(_webgpu_devices()[:1], settings)  # Older releases know no plug-in by name.
            return _session(model, options, [])
        return _session(model, options, [Provider(WEBGPU, settings), *providers[1:]])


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


def _options(threads: int, profile: str) -> Any:
    options = onnx_runtime().SessionOptions()
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, profile
    # Left to itself it takes the machine's physical cores, whatever this process may use of them.
    options.intra_op_num_threads = threads or REQUESTED or (CORES if (os.cpu_count() or 1) > CORES else 0)
    options.log_severity_level = _FATAL_ONLY
    # Its threads spin between one op and the next, which pays, but not between one run and the next. A longer wait
    # means that another request has the core, and spinning would only hold that up.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    if byte_products_saturate():  # This makes int8 weights uint8, which is exact but up to three times slower.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def _session(model: OnnxFile | Content, options: Any, providers: Sequence[Provider]) -> Any:
    source: bytes | str
    if not isinstance(model, OnnxFile):
        is_there = isinstance(model, HeldFile) and model.is_at_its_path and model.path.suffix == ".ort"
        source = str(model.path) if is_there else model.view(0, model.size).tobytes()  # type: ignore[union-attr]
    elif (stored := model.as_stored) is not None:
        source = stored if isinstance(stored, bytes) else str(stored)
        options.add_session_config_entry("session.load_model_format", "ONNX")
    else:  # It copies these files, and then needs them no more.
        source, files = model.for_runtime()
        if files:
            sizes = [each.size for each in files.values()]
            options.add_external_initializers_from_files_in_memory(list(files), list(files.values()), sizes)
    listed = [(name, dict(own)) for name, own in providers]
    # Its fallback would print to standard output, and then try the same again.
    session = onnx_runtime().InferenceSession(source, options, listed, enable_fallback=False)
    # For that fallback it would keep the bytes for good, beside the weights that it has read from them.
    vars(session).update({name: None for name, value in vars(session).items() if value is source})
    return session


def _abandon_all() -> None:
    for runtime in _runtimes:
        runtime._abandon()


_runtimes: weakref.WeakSet[Runtime] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
