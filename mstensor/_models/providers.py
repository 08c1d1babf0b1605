"""The names of what can run a model, and ONNX Runtime itself."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.extras import require
from mstensor._base.threads import environment_defaults

CPU, CUDA, WEBGPU = "CPUExecutionProvider", "CUDAExecutionProvider", "WebGpuExecutionProvider"
ENGINE = "mstensor"
ANY_GPU = "gpu"  # Among providers, it stands for CUDA where there is one, our engine on `gpu`, and WebGPU.
# Our engine takes a file that ONNX Runtime cannot run, or runs wrongly.
ON_CPU, ON_GPU = (CPU, ENGINE), (ANY_GPU, CPU, ENGINE)
MOST_THREADS = 1024

ProviderLike: TypeAlias = str | tuple[str, Mapping[str, Any]]


class Provider(NamedTuple):
    name: str
    options: Mapping[str, Any] = {}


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


def as_providers(providers: ProviderLike | Sequence[ProviderLike]) -> list[Provider]:
    """From a name, a name with its options, or a list of those."""
    listed = providers if isinstance(providers, list | tuple) and not _has_options(providers) else [providers]
    if not all(isinstance(each, str) or _has_options(each) for each in listed):
        raise InvalidTypeError(f"expected a provider's name, (name, options) or a list of them, got {providers!r}")
    found = [Provider(each) if isinstance(each, str) else Provider(each[0], dict(each[1])) for each in listed]  # type: ignore[arg-type]
    for name, options in found:
        if name in (ENGINE, ANY_GPU) and options:
            raise InvalidValueError(f"expected no options for the provider {name!r}, got {list(options)}")
        if name not in (ENGINE, ANY_GPU, CPU, WEBGPU):
            runtime = onnx_runtime()
            available = runtime.get_available_providers()
            if name not in (*runtime.get_all_providers(), *available):
                raise InvalidValueError(f"expected a provider such as {[ENGINE, *available]}, got {name!r}")
    return found or as_providers(ON_CPU)


def _has_options(provider: object) -> bool:
    return isinstance(provider, list | tuple) and len(provider) == 2 and isinstance(provider[1], Mapping)
