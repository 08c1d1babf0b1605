"""A model, ready to run on one of its two back ends. Any number of threads may share it."""

from __future__ import annotations

import re
import warnings
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mstensor._backends.cpu.memory import host_empty
from mstensor._base import events
from mstensor._base.caches import Cache
from mstensor._base.cancellation import deadline
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import InvalidValueError, ModelFileError, MSTensorError
from mstensor._base.shapes import Shape
from mstensor._base.stats import counters
from mstensor._engine.backward import dependents
from mstensor._ir.mode import mode, retaining_threads
from mstensor._models.engine import Engine, Weights
from mstensor._models.opening import open_model, warn_of_fallback
from mstensor._models.ports import BadIndexError, Port
from mstensor._models.providers import CPU, ENGINE, WEBGPU, Provider
from mstensor._models.settings import Settings
from mstensor._models.sources import OrtFormat, Source, Translated
from mstensor._models.too_long import refuse_long_text
from mstensor._tensor.tensor import Tensor

if TYPE_CHECKING:
    from mstensor._models.onnx_file import OnnxFile
    from mstensor._models.runtime import Runtime

_REMEMBERED_SHAPES = 1024
_BAD_INDEX = re.compile(
    r"(indices|index|idx)\b.*\bout of|invalid ind[ie]|out of (data )?bounds|out of range value in index", re.IGNORECASE
)
_EMPTY_LAYER = re.compile(r"expected inputs that leave the \w+ something to read")  # The name of a guard's node.
_FAILED_NODE = re.compile(r"while running (\w+) node\. Name:('.*?') Status Message: (.*)", re.DOTALL)
_FAILED_CHECK = re.compile(r"\S+:\d+ .*? was false\. (?=\s*\S)")  # A place in C++, and its condition.


class Session:
    """It takes the first of the providers that can run the model.

    On ONNX Runtime, it also opens the model on our engine when a gradient, a trace or a weight is first asked for, and
    moves there for good once a weight is written.
    """

    def __init__(self, source: Source, settings: Settings, weights: Weights | None = None) -> None:
        with events.span("load", source.name, source.size):
            opened = open_model(source, settings, weights or Weights())
        self.source, self.settings, self.passed_over = source, settings, opened.passed_over
        self.ports, self.metadata, self.device, self.weights = (
            opened.ports,
            opened.metadata,
            opened.device,
            opened.weights,
        )
        self._runtime, self._engine, self._webgpu_graph = opened.runtime, opened.engine, opened.webgpu_graph
        self._engine_refusal = ""
        self._known_shapes: Cache[tuple[Shape, ...], list[Shape]] = Cache(_REMEMBERED_SHAPES)
        self._fitting: Cache[Hashable, bool] = Cache(_REMEMBERED_SHAPES)
        self._output_names = [port.onnx_name for port in self.ports.outputs]
        counters.live_models += 1
        weakref.finalize(self, _count_out).atexit = False
        if self._runtime is not None:
            events.self_timing[id(self)] = self
            logs = events.kernel_logs.copy()
            for count in range(len(logs)):
                self.prepare_for(logs[: count + 1])

    @property
    def runtime(self) -> Runtime | None:
        """None if plain calls compute on our engine."""
        if self._runtime is not None and self.weights.tensors and self.weights.are_written:
            self._runtime = None
        return self._runtime

    @property
    def providers(self) -> list[str]:
        return [ENGINE] if (runtime := self.runtime) is None else list(runtime.providers)

    @property
    def engine(self) -> Engine:
        """Raises `ModelFileError` if the model has an op that we lack."""
        if self._engine is None:
            with self.weights.reading:
                if self._engine is None and not self._engine_refusal:
                    try:
                        model = self._translated(trainable=True)
                        self._engine = Engine(
                            model, self.source.name, self.ports, self.device, self.weights, self.settings.threads
                        )
                    except ModelFileError as error:
                        self._engine_refusal = str(error)
        if self._engine is None:
            raise ModelFileError(f"{self._engine_refusal}. Gradients, compile and parameters need mstensor's engine.")
        return self._engine

    def run(
        self, ports: Sequence[Port], values: Sequence[Any], parameters: Mapping[str, Any] | None = None
    ) -> Sequence[Tensor | Array]:
        """New values for the outputs, from one for each of `ports`."""
        timeout = self.settings.timeout
        if timeout is None and not events.observers:
            return self._run(ports, values, parameters)
        with events.span("run", self.source.name), deadline(timeout):
            results = self._run(ports, values, parameters)
            if timeout is not None and isinstance(results[0], Tensor):
                results[0].device.synchronize()  # On a GPU the work has only been queued.
            return results

    def _run(
        self, ports: Sequence[Port], values: Sequence[Any], parameters: Mapping[str, Any] | None
    ) -> Sequence[Tensor | Array]:
        runtime = self.runtime
        try:
            if runtime is not None and parameters is None and not (retaining_threads and self._joins_a_graph(values)):
                return self._on_runtime(runtime, ports, values)
            return self.engine.run(ports, values, parameters)
        except InvalidValueError as error:
            refuse_long_text(error, {port.name: getattr(values[at], "shape", ()) for at, port in enumerate(ports)})
            raise

    def _joins_a_graph(self, values: Sequence[Any]) -> bool:
        """A model that only ONNX Runtime can run may still be a constant of a gradient or a graph."""
        if not mode.retains:
            return False
        try:
            return bool(self.engine)
        except ModelFileError:
            nodes = [each._value() for each in values if isinstance(each, Tensor)]
            return mode.capture is not None or any(node in dependents(node, mode.targets) for node in nodes)

    def _on_runtime(self, runtime: Runtime, ports: Sequence[Port], values: Sequence[Any]) -> Sequence[Tensor | Array]:
        inputs = {}
        for at, port in enumerate(ports):  # A comprehension and a zip would each cost more than this whole loop.
            inputs[port.onnx_name] = port.array(values[at])
        try:
            if self._webgpu_graph is not None:
                self._check_fit(self._webgpu_graph, ports, list(inputs.values()))
            return (self._profiled(runtime) if events.kernel_logs else runtime).run(self._output_names, inputs)
        except MSTensorError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            # It checks types and shapes itself, so a good run need not pay for these clearer words.
            arrays = list(inputs.values())
            for port, array in zip(ports, arrays, strict=True):
                port.check(array)
            if empty := _EMPTY_LAYER.search(str(error)):
                raise InvalidValueError(f"{empty[0]}, got the shapes {[each.shape for each in arrays]}") from None
            if WEBGPU not in runtime.providers:
                kind = BadIndexError if _BAD_INDEX.search(str(error)) else InvalidValueError
                shapes = {port.name: array.shape for port, array in zip(ports, arrays, strict=True)}
                raise kind(
                    f"expected inputs that the model can run on, got the shapes {shapes}: {_reason(error)}"
                ) from error
            # The plug-in accepts some ops that it then cannot run. If the CPU cannot either, the inputs are at fault.
            on_cpu = self._on_cpu()
            results = on_cpu.run(ports, arrays)
            self._runtime, self.settings, self._webgpu_graph = on_cpu.runtime, on_cpu.settings, None
            warn_of_fallback(CPU, [f"{WEBGPU}: {error}"])
            return results

    def _check_fit(self, graph: OnnxFile, ports: Sequence[Port], arrays: list[Array]) -> None:
        """The WebGPU plug-in computes on even with a wrong count of channels, so the CPU judges doubtful shapes."""
        from mstensor._models.runtime_faults import may_not_fit

        shapes = {port.onnx_name: each.shape for port, each in zip(ports, arrays, strict=True)}
        if not self._fitting.get(key := tuple(shapes.items())):
            if may_not_fit(graph, shapes):
                self._on_cpu().run(ports, arrays)
            self._fitting.put(key, True)

    def _on_cpu(self) -> Session:
        return Session(self.source, self.settings._replace(providers=[Provider(CPU)]))

    def admits(self, shapes: Sequence[Shape]) -> bool:
        """Whether the inputs are declared to take these shapes."""
        return all(port.admits(shape) for port, shape in zip(self.ports.inputs, shapes, strict=True))

    def widened(self, shapes: Sequence[Shape]) -> Session:
        """A session with the same weights that admits these shapes too: this one if it does.

        Fixed lengths run fastest, so only an axis whose length differs becomes dynamic, and it then stays so.
        """
        if self.admits(shapes):
            return self
        wider = {}
        for port, shape in zip(self.ports.inputs, shapes, strict=True):
            if not self.source.is_resizable or len(shape) != len(port.dims):
                port.check_shape(shape)
            wider[port.onnx_name] = [dim if dim == n else None for dim, n in zip(port.shape, shape, strict=False)]
        settings = self.settings._replace(shapes=wider)
        if self.runtime is None and self.engine.device is self.device:
            settings = settings._replace(providers=[Provider(ENGINE)], device=self.device)
        return Session(self.source, settings, self.weights)

    def output_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """What the outputs' shapes are for these shapes of the inputs. A resizable model refuses impossible ones."""
        if self.source.is_resizable:
            key = tuple(shapes)
            return self._known_shapes.get(key) or self._known_shapes.put(key, self._found_shapes(shapes))
        lengths = {
            dim: length
            for port, shape in zip(self.ports.inputs, shapes, strict=True)
            for dim, length in zip(port.dims, shape, strict=False)
            if isinstance(dim, str)
        }
        return [port.shape_for(lengths) for port in self.ports.outputs]

    def trial(self, shapes: Sequence[Shape]) -> list[Shape]:
        """The outputs' shapes from a run on ones, the likeliest values to be fit for an index and a divisor alike."""
        ones: list[Any] = []
        for port, shape in zip(self.ports.inputs, shapes, strict=True):
            ones.append(host_empty(shape, NUMPY_TYPES[port.dtype]))
            ones[-1].fill(1)
            ones[-1] = ones[-1].astype(str) if port.is_text else ones[-1]
        return [each.shape for each in self._run(self.ports.inputs, ones, None)]

    def _found_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        if any(0 in shape for shape in shapes):
            raise InvalidValueError(f"expected dimensions of 1 or more, got the shapes {list(shapes)}")
        try:
            return (self.runtime is None and self.engine.output_shapes(shapes)) or self.trial(shapes)
        except InvalidValueError as error:
            raise InvalidValueError(
                f"expected shapes that the model can run on, got {list(shapes)}: {_reason(error.__cause__ or error)}"
            ) from error

    def prepare_for(self, logs: list[events.KernelLog]) -> None:
        """Open the session that ONNX Runtime will time for these profiles."""
        if (runtime := self.runtime) is None:
            return
        from mstensor._models.runtime import Runtime
        from mstensor._models.runtime_profile import prepare

        def reopen(path: str) -> Runtime:
            source = self.source
            model = source.content if isinstance(source, OrtFormat) else self._translated(trainable=False).file
            return Runtime(model, *runtime.opened_with, path)

        try:
            prepare(runtime, reopen, logs)
        except MSTensorError as error:
            warnings.warn(f"the profile leaves out {self.source.name}, which did not open again: {error}", stacklevel=2)

    def _profiled(self, runtime: Runtime) -> Runtime:
        from mstensor._models.runtime_profile import profiled

        return profiled(runtime)

    def _translated(self, *, trainable: bool) -> Translated:
        return self.source.translated(self.settings.outputs, self.settings.shapes, trainable=trainable)


def _count_out() -> None:
    counters.live_models -= 1


def _reason(error: BaseException) -> str:
    """What ONNX Runtime found wrong and in which node, without its status codes and its C++."""
    if failed := _FAILED_NODE.search(str(error)):
        op, name, message = failed.groups()
        return f"{_FAILED_CHECK.sub('', message).strip().rstrip('.')}, in {op} {name}"
    return str(error)
