"""Runs ONNX models on ONNX Runtime."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array, as_dtype
from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor._base.shapes import Shape, ShapeLike, checked_shape
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._tensor.conversion import as_array
from mstensor._tensor.tensor import Tensor

_ONNX_NAMES = {"float": "float32", "double": "float64"}
_MINDSPORE_SUFFIXES = (".ms", ".mindir")
_FATAL_ONLY = 4  # Errors reach the caller as exceptions, and need not be printed too.


class _Port(NamedTuple):
    """An input or an output as the model declares it, and the model's own tensor for it."""

    name: str
    dtype: DataType
    dims: tuple[int | str | None, ...]  # A dynamic dimension has a name, or none.
    tensor: Tensor

    def check(self, shape: Shape) -> None:
        # ONNX Runtime reports an unknown rank as no dimensions, so it alone can judge those.
        fits = len(shape) == len(self.dims) and all(
            dim == length for dim, length in zip(self.dims, shape, strict=True) if isinstance(dim, int)
        )
        if self.dims and not fits:
            raise InvalidValueError(f"expected the shape {self.dims} for the input {self.name!r}, got {shape}")

    def shape_for(self, lengths: Mapping[Any, int]) -> Shape:
        return tuple(dim if isinstance(dim, int) else lengths.get(dim, 1) for dim in self.dims)


class Model:
    """An ONNX model, from a path or from its bytes. Its tensors live on `device`.

    ONNX Runtime computes with `threads` threads (0 leaves the choice to it) on its `providers`, by default the CPU's.
    """

    def __init__(
        self,
        source: PathLike | bytes,
        *,
        device: DeviceLike = None,
        threads: int = 0,
        providers: Sequence[str] = ("CPUExecutionProvider",),
    ) -> None:
        if not isinstance(threads, int) or not 0 <= threads <= 1024:
            raise InvalidValueError(f"expected from 0 to 1024 threads, got {threads!r}")
        self._device = resolve_device(device)
        self._session = _open(source, threads, providers)
        self._inputs = [self._port(each) for each in self._session.get_inputs()]
        self._outputs = [self._port(each) for each in self._session.get_outputs()]

    @property
    def input_shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Each input's shape as the model declares it, with None for a dynamic dimension."""
        return {port.name: tuple(dim if isinstance(dim, int) else None for dim in port.dims) for port in self._inputs}

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that the model's exporter stored."""
        return dict(self._live().get_modelmeta().custom_metadata_map)

    def get_inputs(self) -> list[Tensor]:
        """Handles on the model's own inputs, to fill with `set_data`. A dynamic dimension starts as 1."""
        return self._handles(self._inputs)

    def get_outputs(self) -> list[Tensor]:
        """Handles on the model's own outputs, which `predict()` fills."""
        return self._handles(self._outputs)

    def resize(self, inputs: Sequence[Tensor | str], shapes: Sequence[ShapeLike]) -> None:
        """Give new shapes to inputs, each named by a handle or by its name. On an error nothing changes."""
        self._live()
        if len(inputs) != len(shapes):
            raise InvalidValueError(f"expected a shape for each of {len(inputs)} inputs, got {len(shapes)}")
        ports = [self._input(each.name if isinstance(each, Tensor) else each) for each in inputs]
        checked = [checked_shape(shape, port.dtype) for port, shape in zip(ports, shapes, strict=True)]
        for port, shape in zip(ports, checked, strict=True):
            port.check(shape)
        for port, shape in zip(ports, checked, strict=True):
            port.tensor.set_shape(shape)
        lengths = {
            dim: length
            for port in self._inputs
            for dim, length in zip(port.dims, port.tensor.shape, strict=False)
            if isinstance(dim, str)
        }
        for port in self._outputs:
            port.tensor.set_shape(port.shape_for(lengths))

    def predict(self, inputs: Tensor | Array | Sequence[Any] | Mapping[str, Any] | None = None) -> list[Tensor]:
        """The outputs, as new tensors, for one input, a list of them in order, or a mapping from their names.

        Any shape that the model allows will do, and threads may share the model. With no argument it reads the
        model's own inputs and also fills its own outputs.
        """
        if inputs is not None:
            return self._run(self._in_order(inputs))
        results = self._run([port.tensor for port in self._inputs])
        for port, result in zip(self._outputs, results, strict=True):
            old, node = port.tensor._value(), copy.copy(result)._value()
            port.tensor._swap(old, node)
            if old.shape != node.shape:
                port.tensor._notify()
        return results

    def free(self) -> None:
        """Release the model and its own tensors. What `predict` returned lives on. Freeing again does nothing."""
        self._session = None
        for port in (*self._inputs, *self._outputs):
            port.tensor.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def _live(self) -> Any:
        if (session := self._session) is None:
            raise FreedError("expected a live model, got one that was freed")
        return session

    def _port(self, declared: Any) -> _Port:
        element = declared.type.removeprefix("tensor(").removesuffix(")")
        try:
            dtype = as_dtype(_ONNX_NAMES.get(element, element))
        except MSTensorError:
            raise InvalidTypeError(
                f"expected a model of numeric and bool tensors, got {declared.type} for {declared.name!r}"
            ) from None
        dims = tuple(declared.shape)
        shape = checked_shape([dim if isinstance(dim, int) else 1 for dim in dims], dtype)
        return _Port(declared.name, dtype, dims, self._tensor(np.zeros(shape, NUMPY_TYPES[dtype]), declared.name))

    def _tensor(self, array: Array, name: str) -> Tensor:
        return Tensor._from_host(array, self._device)._labelled(name, None)

    def _handles(self, ports: Iterable[_Port]) -> list[Tensor]:
        self._live()
        # Views, so that freeing one leaves the model's tensor whole.
        return [port.tensor._view(None)._labelled(port.name, None) for port in ports]

    def _input(self, name: str) -> _Port:
        for port in self._inputs:
            if port.name == name:
                return port
        raise InvalidValueError(f"expected one of the inputs {list(self.input_shapes)}, got {name!r}")

    def _in_order(self, inputs: Any) -> Sequence[Any]:
        names = list(self.input_shapes)
        if isinstance(inputs, Mapping):
            if set(inputs) != set(names):
                raise InvalidValueError(f"expected the inputs {names}, got {list(inputs)}")
            return [inputs[name] for name in names]
        values = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(values) != len(names):
            raise InvalidValueError(f"expected {len(names)} inputs, {names}, got {len(values)}")
        return values

    def _run(self, values: Sequence[Any]) -> list[Tensor]:
        session = self._live()
        feed = {}
        for port, value in zip(self._inputs, values, strict=True):
            array = feed[port.name] = value._host() if isinstance(value, Tensor) else as_array(value)
            if array.dtype != NUMPY_TYPES[port.dtype]:
                raise InvalidTypeError(f"expected {port.dtype} for the input {port.name!r}, got {array.dtype}")
            port.check(array.shape)
        try:
            arrays = session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise InvalidValueError(f"expected inputs that the model can run on, got: {error}") from error
        return [self._tensor(array, port.name) for port, array in zip(self._outputs, arrays, strict=True)]


def _open(source: PathLike | bytes, threads: int, providers: Sequence[str]) -> Any:
    runtime = require("onnxruntime", "model")
    if isinstance(source, str | os.PathLike):
        with file_errors(source):
            as_path(source).open("rb").close()
        source = os.fspath(source)  # By its path, as the weights may lie in files beside it.
        where = f"'{source}'"
    elif isinstance(source, bytes):
        where = f"{len(source)} bytes"
    else:
        raise InvalidTypeError(f"expected a path or the bytes of a model, got {type(source).__name__}")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
    try:
        # Its fallback would print to standard output, and then try the same again.
        return runtime.InferenceSession(source, options, list(providers), enable_fallback=False)
    except Exception as error:
        is_mindspore = isinstance(source, str) and source.lower().endswith(_MINDSPORE_SUFFIXES)
        cause = "MindIR and .ms models are not supported: export to ONNX" if is_mindspore else error
        raise InvalidValueError(f"expected an ONNX model in {where}: {cause}") from error
