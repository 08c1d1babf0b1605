"""A model on our own engine: the importer's function, behind the model's ports."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any
from weakref import ref

from mstensor._base import cancellation, workers
from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.errors import (
    FreedError,
    InvalidIndexError,
    InvalidTypeError,
    InvalidValueError,
    ModelFileError,
    MSTensorError,
)
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, leaf
from mstensor._models.ports import BadIndexError, Port, Ports
from mstensor._models.sources import Translated
from mstensor._tensor.conversion import as_array
from mstensor._tensor.operands import refuse_lost_gradient
from mstensor._tensor.tensor import Tensor

# What reading a damaged graph runs into.
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


class Weights:
    """A model's float weights, from when our engine first reads them. The sessions of one model share them."""

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        self.reading = threading.RLock()
        self._as_read: list[tuple[Tensor, ref[Node]]] = []
        self._is_freed = False

    @property
    def are_written(self) -> bool:
        """A write always points a tensor at another node."""
        return any(tensor._node is not node() or node() is None for tensor, node in self._as_read)

    def add(self, tensors: Mapping[str, Tensor]) -> None:
        if self._is_freed:
            raise FreedError("expected a live model, got one that was freed")
        new = {name: each for name, each in tensors.items() if name not in self.tensors}
        self._as_read = [*self._as_read, *((each, ref(each._value())) for each in new.values())]
        self.tensors = self.tensors | new

    def free(self) -> None:
        with self.reading:
            self._is_freed = True
            for each in self.tensors.values():
                each.free()


class Engine:
    """Any number of threads may run it. Raises `ModelFileError` for a model that it cannot run."""

    def __init__(
        self, model: Translated, title: str, ports: Ports, device: Device, weights: Weights, threads: int
    ) -> None:
        from mstensor._models.importer import ImportedModel

        self.device = device
        self._ports, self._threads = ports, threads
        proto, outputs = model.file.proto, [port.onnx_name for port in ports.outputs]
        with _reporting_damage(), weights.reading, _outside_any_trace():
            self.imported = ImportedModel(
                proto,
                device,
                outputs=outputs,
                read=model.file.read,
                weights=model.weights,
                shared=weights.tensors,
                title=title,
            )
            weights.add(self.imported.parameters)

    def check_graph(self) -> None:
        """Refuse a graph that cannot run on the shapes that it declares, if it leaves none open."""
        if all(port.dims and None not in port.shape for port in self._ports.inputs):
            with _reporting_damage():
                self.output_shapes([port.shape_for({}) for port in self._ports.inputs])

    def output_shapes(self, shapes: Sequence[Shape]) -> list[Shape] | None:
        """With no run. None if they depend on the inputs' values."""
        inputs = {port.onnx_name: (shape, port.dtype) for port, shape in zip(self._ports.inputs, shapes, strict=True)}
        with _outside_any_trace():
            specs = self.imported.output_specs(inputs)
        return None if specs is None else [shape for shape, _ in specs]

    def run(self, ports: Sequence[Port], values: Sequence[Any], parameters: Mapping[str, Any] | None) -> list[Tensor]:
        """New tensors for the outputs, from a tensor or an array for each of `ports`."""
        inputs = {port.onnx_name: self._checked(port, value) for port, value in zip(ports, values, strict=True)}
        if parameters is not None:
            if not isinstance(parameters, Mapping):
                raise InvalidTypeError(f"expected parameters by their names, got {type(parameters).__name__}")
            parameters = {name: self._tensor(each) for name, each in parameters.items()}
        try:
            with workers.limited(self._threads) if self._threads else nullcontext():
                found = self.imported(inputs, parameters, cancellation.check)
            results = [found[port.onnx_name] for port in self._ports.outputs]
            if mode.recording and not mode.lazy:  # As a plain call does. A GPU's kernel only notes a bad index.
                self.device.raise_faults([each._value().data for each in results])
        except InvalidIndexError as error:
            raise BadIndexError(*error.args) from None
        for port, each in zip(self._ports.outputs, results, strict=True):
            if each.dtype is not port.dtype:
                raise ModelFileError(
                    f"expected the declared {port.dtype} as the output {port.name!r}, got {each.dtype}"
                )
        return results

    def _checked(self, port: Port, value: Any) -> Tensor | Array:
        if not isinstance(value, Tensor):
            refuse_lost_gradient(value)
            value = as_array(value)
        port.check(value)
        return value  # type: ignore[no-any-return]

    def _tensor(self, value: Tensor | Array) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array = as_array(value)
        return Tensor(leaf(self.device.upload(array), array.shape, from_numpy(array.dtype), self.device))


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (ModelFileError, FreedError):
        raise
    except (InvalidValueError, InvalidTypeError, InvalidIndexError) as error:
        raise ModelFileError(str(error)) from error
    except MSTensorError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(f"expected a whole graph, got a damaged one: {error}") from error


@contextmanager
def _outside_any_trace() -> Iterator[None]:
    """The weights belong to the model, though the first call to need them may be inside `compile` or `grad`."""
    capture, mode.capture = mode.capture, None
    try:
        with mode.set(lazy=False, recording=False):
            yield
    finally:
        mode.capture = capture
