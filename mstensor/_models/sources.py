"""Where a model comes from. Its bytes tell its format, and every format ends as ONNX."""

import mmap
import os
import shutil
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import as_dtype
from mstensor._base.errors import InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.extras import require
from mstensor._io.paths import PathLike, as_path, file_errors
from mstensor._models import lite
from mstensor._models.ports import Port
from mstensor._models.providers import Provider, Runtime, onnx_runtime

_ONNX_NAMES = {"float": "float32", "double": "float64"}

Shapes = Mapping[str, Sequence[int | None]]


class Opened(NamedTuple):
    runtime: Runtime
    inputs: Sequence[Port]
    outputs: Sequence[Port]


class Source(ABC):
    """A model's file or bytes, which can be opened any number of times."""

    # Whether `open` can give the inputs other shapes than the model declares.
    is_resizable = False

    def __init__(self, where: str) -> None:
        self._where = where

    @abstractmethod
    def open(self, threads: int, providers: Sequence[Provider], shapes: Shapes | None = None) -> Opened: ...

    @abstractmethod
    def producers(self) -> Mapping[str, str]:
        """The name of the node that gives each output, by the output's name in ONNX."""

    @abstractmethod
    def as_onnx(self, shapes: Shapes | None = None) -> bytes:
        """What `open` gives to ONNX Runtime."""

    def _start(self, onnx: bytes | str, threads: int, providers: Sequence[Provider], expected: str) -> Runtime:
        onnx_runtime()
        try:
            return Runtime(onnx, threads, providers)
        except Warning:  # The program has made warnings errors.
            raise
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise InvalidValueError(f"expected {expected} in {self._where}: {error}") from error


def as_source(source: PathLike | bytes | Source) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, bytes):
        where = f"{len(source)} bytes"
        return _Lite(source, where) if lite.is_lite(source[: lite.HEAD_BYTES]) else _Onnx(source, where)
    if not isinstance(source, str | os.PathLike):
        raise InvalidTypeError(f"expected a path or the bytes of a model, got {type(source).__name__}")
    path, where = as_path(source), f"'{os.fsdecode(source)}'"
    with file_errors(source), path.open("rb") as file:
        is_lite = lite.is_lite(file.read(lite.HEAD_BYTES))
    # ONNX goes by its path, as the weights may lie in files beside it.
    return _Lite(_HeldFile(path), where) if is_lite else _Onnx(str(path), where)


class _Onnx(Source):
    def __init__(self, model: bytes | str, where: str) -> None:
        super().__init__(where)
        self._model = model

    def open(self, threads: int, providers: Sequence[Provider], shapes: Shapes | None = None) -> Opened:
        runtime = self._start(self._model, threads, providers, "an ONNX model, a .ms or a .mindir file")
        inputs, outputs = runtime.session.get_inputs(), runtime.session.get_outputs()
        # An output that no tensor can hold, such as scikit-learn's list of maps, is left out.
        outputs = list(filter(_element_type, outputs)) or outputs
        return Opened(runtime, list(map(_onnx_port, inputs)), list(map(_onnx_port, outputs)))

    def producers(self) -> Mapping[str, str]:
        return self._producers

    @cached_property
    def _producers(self) -> Mapping[str, str]:
        nodes = require("onnx", "model").load_from_string(self.as_onnx()).graph.node
        return {name: node.name for node in nodes for name in node.output}

    def as_onnx(self, shapes: Shapes | None = None) -> bytes:
        if isinstance(self._model, bytes):
            return self._model
        with file_errors(self._model):
            return Path(self._model).read_bytes()


def _element_type(declared: Any) -> DataType | None:
    element = declared.type.removeprefix("tensor(").removesuffix(")")
    try:
        return as_dtype(_ONNX_NAMES.get(element, element))
    except MSTensorError:
        return None


def _onnx_port(declared: Any) -> Port:
    if (dtype := _element_type(declared)) is None:
        raise InvalidTypeError(
            f"expected a model of numeric and bool tensors, got {declared.type} for {declared.name!r}"
        )
    return Port(declared.name, declared.name, dtype, tuple(declared.shape))


class _HeldFile:
    """A file that can be read again after it was deleted or replaced, without its bytes being kept in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with file_errors(path):
            self._file: IO[bytes] = path.open("rb", buffering=0)
            if os.name == "nt":  # There nobody could delete or replace an open file, so a copy is held.
                with self._file as original:
                    self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                    shutil.copyfileobj(original, self._file)
        weakref.finalize(self, self._file.close)
        self._version = self._current_version()

    def read(self) -> memoryview:
        with file_errors(self.path):
            if self._current_version() != self._version:
                raise InvalidValueError("expected the file that the model was opened from, but it was written since")
            # Not by the file's position, which threads and forked children share.
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return np.frombuffer(content, np.uint8).copy().data  # NumPy's huge pages fill much faster.

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns


class _Lite(Source):
    """A `.ms` or `.mindir` file. It is translated anew for shapes that it does not declare."""

    is_resizable = True

    def __init__(self, model: bytes | _HeldFile, where: str) -> None:
        super().__init__(where)
        self._model = model
        self._producers: dict[str, str] = {}

    def open(self, threads: int, providers: Sequence[Provider], shapes: Shapes | None = None) -> Opened:
        translation = self._translated(shapes)
        self._producers = {port.onnx_name: port.node for port in translation.outputs}
        runtime = self._start(translation.onnx, threads, providers, "a graph that can run")
        return Opened(runtime, list(map(_lite_port, translation.inputs)), list(map(_lite_port, translation.outputs)))

    def producers(self) -> Mapping[str, str]:
        return self._producers

    def as_onnx(self, shapes: Shapes | None = None) -> bytes:
        return self._translated(shapes).onnx

    def _translated(self, shapes: Shapes | None) -> lite.Translation:
        model = self._model
        try:
            if isinstance(model, bytes):
                return lite.translate(model, None, shapes)
            return lite.translate(model.read(), model.path.parent, shapes)
        except InvalidValueError as error:
            raise InvalidValueError(f"{self._where}: {error}") from error


def _lite_port(port: lite.Port) -> Port:
    return Port(port.name, port.onnx_name, port.dtype, port.shape, port.format, port.quantization)
