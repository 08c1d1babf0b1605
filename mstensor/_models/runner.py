"""One model for many threads at once, each with tensors of its own: MindSpore Lite's `ModelParallelRunner`."""

import os
import threading
from collections.abc import Sequence

from mstensor._backends.devices import resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.threads import REQUESTED
from mstensor._models.ports import check_count
from mstensor._models.providers import MOST_THREADS, Provider, checked_threads
from mstensor._models.session import Session
from mstensor._models.sources import Source
from mstensor._tensor.tensor import Tensor


class Runner:
    """A session with threads enough for `workers` calls at once, of `threads` each. Its caller lets no more in.

    With 0 threads each call may use every core, and with 0 workers there are as many as fill the cores.
    """

    def __init__(self, source: Source, workers: int, threads: int, providers: Sequence[Provider]) -> None:
        if not 0 <= workers <= MOST_THREADS:
            raise InvalidValueError(f"expected from 0 to {MOST_THREADS} workers, got {workers}")
        self.workers = workers or max(1, (REQUESTED or os.cpu_count() or 1) // (checked_threads(threads) or 1))
        # A call computes on its caller's thread too, and all calls share the others. ONNX Runtime counts one caller.
        pool = checked_threads(threads) and min(self.workers * (threads - 1) + 1, MOST_THREADS)
        self._session = Session(source, pool, providers)
        self._input_ports, self._output_ports = self._session.inputs, self._session.outputs
        self._widening = threading.Lock()
        self._device = resolve_device(None)

    def new_inputs(self) -> list[Tensor]:
        return [port.zeros(self._device) for port in self._input_ports]

    def new_outputs(self) -> list[Tensor]:
        return [port.zeros(self._device) for port in self._output_ports]

    def predict(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """New outputs for the inputs, which go by position and may have any shape that the graph can take."""
        arrays = self._run(inputs)
        return [port.tensor(array, self._device) for port, array in zip(self._output_ports, arrays, strict=True)]

    def predict_into(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """`predict` into the caller's tensors, which take the results' shapes."""
        check_count(self._output_ports, outputs, "outputs")
        for port, tensor in zip(self._output_ports, outputs, strict=True):
            if tensor.dtype != port.dtype:
                raise InvalidTypeError(f"expected {port.dtype} for the output {port.name!r}, got {tensor.dtype}")
        for port, array, tensor in zip(self._output_ports, self._run(inputs), outputs, strict=True):
            port.store(array, tensor)

    def _run(self, inputs: Sequence[Tensor]) -> list[Array]:
        check_count(self._input_ports, inputs, "inputs")
        arrays = [tensor._host() for tensor in inputs]
        session, shapes = self._session, [array.shape for array in arrays]
        if session.admits(shapes):
            return session.run(arrays)
        with self._widening:  # One at a time, since each session is another copy of the weights.
            session = self._session.widened(shapes)
            results = session.run(arrays)
            self._session = session
        return results
