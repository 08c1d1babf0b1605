"""Opens a model on the first of its providers that can run it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from mstensor._backends.devices import resolve_device
from mstensor._base.errors import DeviceError, InvalidValueError, MissingDependencyError, ModelFileError, MSTensorError
from mstensor._ir.device import Device
from mstensor._models.engine import Engine, Weights
from mstensor._models.ports import Ports
from mstensor._models.providers import ANY_GPU, CPU, CUDA, ENGINE, MOST_THREADS, WEBGPU, Provider, onnx_runtime
from mstensor._models.settings import Settings
from mstensor._models.sources import OrtFormat, Source, Translated

if TYPE_CHECKING:
    from mstensor._models.onnx_file import OnnxFile
    from mstensor._models.runtime import Runtime

_warned: set[str] = set()


class Opened(NamedTuple):
    """A model on one back end: it has a `runtime` or an `engine`."""

    ports: Ports
    metadata: Mapping[str, str]
    device: Device  # Of its tensors.
    weights: Weights
    runtime: Runtime | None = None
    engine: Engine | None = None
    webgpu_graph: OnnxFile | None = None  # On the plug-in, the graph against which new shapes are checked.
    passed_over: Sequence[str] = ()  # Why each earlier provider was not taken.


class _Candidate(NamedTuple):
    provider: Provider
    needs_gpu: bool = False  # Our engine on a GPU, wherever the model's tensors lie.


def open_model(source: Source, settings: Settings, weights: Weights) -> Opened:
    """`weights` are those that our engine has already read of this model, if any."""
    from mstensor._models.runtime import UnsupportedError

    translated = cache(partial(source.translated, settings.outputs, settings.shapes))
    candidates, causes = _candidates(settings.providers), []
    refusal: type[MSTensorError] = DeviceError
    for at, (provider, needs_gpu) in enumerate(candidates):
        is_engine = provider.name == ENGINE
        # A file that cannot be translated is beyond every provider, so that error is not caught.
        model = source if isinstance(source, OrtFormat) and not settings.outputs else translated(trainable=is_engine)
        try:
            if is_engine:
                opened = _on_engine(translated(trainable=True), source.name, settings, weights, needs_gpu=needs_gpu)
            else:
                rest = [each for each, _ in candidates[at:] if each.name != ENGINE]
                opened = _on_runtime(model, settings._replace(providers=rest), weights)
        except (DeviceError, MissingDependencyError) as error:
            causes.append(f"{provider.name}: {error}")
        except ModelFileError as error:
            if not is_engine and not isinstance(error, UnsupportedError):
                raise ModelFileError(f"expected a model that can run in {source.where}: {error}") from error
            refusal = ModelFileError
            causes.append(f"{provider.name}: {error}")
        else:
            _check_outputs(opened.ports, settings.outputs or ())
            if causes and candidates[0].provider.name != CPU and not needs_gpu:
                warn_of_fallback(provider.name, causes)
            return opened._replace(passed_over=causes)
    raise refusal(f"expected a provider that can run {source.where}, got none. {'; '.join(dict.fromkeys(causes))}")


def warn_of_fallback(provider: str, causes: Sequence[str]) -> None:
    """Say once that a model did not get its first choice."""
    where = {CPU: "the CPU, with ONNX Runtime", ENGINE: "mstensor's engine"}.get(provider, f"ONNX Runtime's {provider}")
    text = f"this model computes on {where}, since others cannot run it. {'; '.join(causes)}"
    if text not in _warned:
        _warned.add(text)
        warnings.warn(text, RuntimeWarning, stacklevel=2)


def _candidates(providers: Sequence[Provider]) -> list[_Candidate]:
    found = []
    for each in providers:
        if each.name != ANY_GPU:
            found.append(_Candidate(each))
            continue
        if CUDA in onnx_runtime().get_available_providers():
            found.append(_Candidate(Provider(CUDA)))
        found += [_Candidate(Provider(ENGINE), needs_gpu=True), _Candidate(Provider(WEBGPU))]
    return found


def _on_engine(model: Translated, title: str, settings: Settings, weights: Weights, *, needs_gpu: bool) -> Opened:
    from mstensor._models import onnx_ports

    device = resolve_device(settings.device)
    if needs_gpu and device.kind != "gpu":
        device = resolve_device("gpu")
    ports = model.ports or onnx_ports.of_graph(model.file)
    weights = weights if weights.tensors else Weights()  # A refused model leaves none behind.
    engine = Engine(model, title, ports, device, weights, settings.threads)
    engine.check_graph()
    return Opened(ports, model.file.metadata, settings.device or device, weights, engine=engine)


def _on_runtime(model: Translated | OrtFormat, settings: Settings, weights: Weights) -> Opened:
    from mstensor._models import onnx_ports
    from mstensor._models.runtime import Runtime

    # A call computes on its caller's thread too, and all calls share the others. ONNX Runtime counts one caller.
    threads = settings.threads and min(settings.callers * (settings.threads - 1) + 1, MOST_THREADS)
    if isinstance(model, OrtFormat):
        runtime, graph = Runtime(model.content, threads, settings.providers), None
        ports = onnx_ports.of_runtime(runtime.session, None)
    else:
        runtime = Runtime(model.file, threads, settings.providers)
        ports = model.ports or onnx_ports.of_runtime(runtime.session, model.file)
        graph = model.file.without_weights() if WEBGPU in runtime.providers else None
    metadata = runtime.session.get_modelmeta().custom_metadata_map
    return Opened(ports, metadata, resolve_device(settings.device), weights, runtime, webgpu_graph=graph)


def _check_outputs(ports: Ports, wanted: Sequence[str]) -> None:
    if len(ports.outputs) < len(wanted):
        others = [name for name in wanted if name not in [port.name for port in ports.outputs]]
        raise InvalidValueError(f"expected outputs that are tensors or strings, got {others}, which are neither")
