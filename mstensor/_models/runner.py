"""One model for many threads at once, each with tensors of its own: MindSpore Lite's `ModelParallelRunner`."""

import threading
from collections.abc import Mapping, Sequence

from mstensor._base.cancellation import wait
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import ShapeLike
from mstensor._base.threads import CORES, REQUESTED
from mstensor._models.ports import check_count
from mstensor._models.providers import MOST_THREADS
from mstensor._models.session import Session
from mstensor._models.settings import Settings
from mstensor._models.sources import Source
from mstensor._tensor.tensor import Tensor


class Runner:
    """A session with threads enough for `workers` calls at once. Its caller lets no more in.

    With 0 threads each call may use every core, and with 0 workers there are as many as fill the cores.
    """

    def __init__(self, source: Source, workers: int, settings: Settings) -> None:
        if not 0 <= workers <= MOST_THREADS:
            raise InvalidValueError(f"expected from 0 to {MOST_THREADS} workers, got {workers}")
        self.workers = workers or max(1, (REQUESTED or CORES) // (settings.threads or 1))
        self._session = Session(source, settings._replace(callers=self.workers))
        self._input_ports, self._output_ports, _ = self._session.ports
        if texts := [port.name for port in self._input_ports if port.is_text]:
            raise InvalidTypeError(f"expected a model whose inputs are tensors, got strings for {texts}: use Model")
        self._output_ports = [port for port in self._output_ports if not port.is_text]
        self._widening = threading.Lock()
        self._device = self._session.device

    def new_inputs(self) -> list[Tensor]:
        return [port.zeros(self._device) for port in self._input_ports]

    def new_outputs(self) -> list[Tensor]:
        return [port.zeros(self._device) for port in self._output_ports]

    def predict(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """New outputs for the inputs, which go by position and may have any shape that the graph can take."""
        arrays = self._run(inputs)
        return [port.result(array, self._device) for port, array in zip(self._output_ports, arrays, strict=True)]

    def predict_into(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """`predict` into the caller's tensors, which take the results' shapes."""
        check_count(self._output_ports, outputs, "outputs")
        for port, tensor in zip(self._output_ports, outputs, strict=True):
            if tensor.dtype != port.dtype:
                raise InvalidTypeError(f"expected {port.dtype} for the output {port.name!r}, got {tensor.dtype}")
        for port, array, tensor in zip(self._output_ports, self._run(inputs), outputs, strict=True):
            port.store(array, tensor)

    def warm_up(self, shapes: Mapping[str, ShapeLike]) -> None:
        """Run once on inputs of these shapes, by their names."""
        wanted = self._session.ports.shapes_by_name(shapes)
        session = self._session.widened(wanted)
        session.trial(wanted)
        self._session = session

    def _run(self, inputs: Sequence[Tensor]) -> Sequence[Tensor | Array]:
        check_count(self._input_ports, inputs, "inputs")
        session, shapes = self._session, [tensor.shape for tensor in inputs]
        if session.admits(shapes):
            results = session.run(session.ports.inputs, inputs)
        else:
            wait(self._widening.acquire)  # One at a time, since on ONNX Runtime each session has its own weights.
            try:
                session = self._session.widened(shapes)
                results = session.run(session.ports.inputs, inputs)
                self._session = session
            finally:
                self._widening.release()
        return [each for port, each in zip(session.ports.outputs, results, strict=True) if not port.is_text]
