"""A model's weights, ready to run on arrays. A session holds no tensors, so any number of threads may share it."""

from collections.abc import Sequence
from functools import cached_property

from mstensor._backends.cpu.memory import host_empty
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import InvalidValueError, MSTensorError
from mstensor._base.shapes import Shape
from mstensor._models.providers import CPU, WEBGPU, Provider, warn_of_cpu
from mstensor._models.recurrence import recurrent, refuse_empty_layers
from mstensor._models.sources import Shapes, Source

_REMEMBERED_SHAPES = 1024


class Session:
    """`shapes` replaces the declared shapes of a resizable source's inputs."""

    def __init__(
        self, source: Source, threads: int, providers: Sequence[Provider], shapes: Shapes | None = None
    ) -> None:
        self.source = source
        self._threads, self._providers, self._shapes = threads, providers, shapes
        self.runtime, self.inputs, self.outputs = source.open(threads, providers, shapes)
        self._input_names = [port.onnx_name for port in self.inputs]
        self._output_names = [port.onnx_name for port in self.outputs]
        self._tried: dict[tuple[Shape, ...], list[Shape]] = {}

    @property
    def metadata(self) -> dict[str, str]:
        return dict(self.runtime.session.get_modelmeta().custom_metadata_map)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """New arrays for the outputs, from one for each input."""
        runtime, inputs = self.runtime, dict(zip(self._input_names, arrays, strict=True))
        for array in arrays:
            if not array.size and self._recurrent is not None:
                refuse_empty_layers(self._recurrent, {name: each.shape for name, each in inputs.items()})
                break
        try:
            return runtime.run(self._output_names, inputs)
        except MSTensorError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            # It checks types and shapes itself, so a good run need not pay for these clearer words.
            for port, array in zip(self.inputs, arrays, strict=True):
                port.check_type(array)
                port.check_shape(array.shape)
            if WEBGPU not in runtime.providers:
                raise InvalidValueError(f"expected inputs that the model can run on, got: {error}") from error
            # The plug-in accepts some ops that it then cannot run. If the CPU cannot either, the inputs are at fault.
            on_cpu = Session(self.source, self._threads, [CPU], self._shapes)
            results = on_cpu.run(arrays)
            self.runtime, self._providers = on_cpu.runtime, [CPU]
            warn_of_cpu(f"{WEBGPU}: {error}")
            return results

    @cached_property
    def _recurrent(self) -> bytes | None:
        try:
            return recurrent(self.source.as_onnx(self._shapes))
        except Exception:  # An open model runs on without its file, and in formats that only ONNX Runtime reads.
            return None

    def admits(self, shapes: Sequence[Shape]) -> bool:
        """Whether the inputs are declared to take these shapes."""
        return all(port.admits(shape) for port, shape in zip(self.inputs, shapes, strict=True))

    def widened(self, shapes: Sequence[Shape]) -> "Session":
        """A session that admits these shapes too: this one if it does.

        Fixed lengths run fastest, so only an axis whose length differs becomes dynamic, and it then stays so.
        """
        if self.admits(shapes):
            return self
        wider = {}
        for port, shape in zip(self.inputs, shapes, strict=True):
            if not self.source.is_resizable or len(shape) != len(port.dims):
                port.check_shape(shape)
            wider[port.onnx_name] = [dim if dim == n else None for dim, n in zip(port.shape, shape, strict=False)]
        if WEBGPU in self.runtime.providers:  # Its kernels compute on even with a wrong count of channels.
            Session(self.source, self._threads, [CPU], wider)._trial(tuple(shapes))
        return Session(self.source, self._threads, self._providers, wider)

    def output_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """What the outputs' shapes are for these shapes of the inputs. A resizable model refuses impossible ones."""
        if self.source.is_resizable:
            return self._trial(tuple(shapes))
        lengths = {
            dim: length
            for port, shape in zip(self.inputs, shapes, strict=True)
            for dim, length in zip(port.dims, shape, strict=False)
            if isinstance(dim, str)
        }
        return [port.shape_for(lengths) for port in self.outputs]

    def _trial(self, shapes: tuple[Shape, ...]) -> list[Shape]:
        """Only a run can tell. Ones are the likeliest values to be fit for an index and a divisor alike."""
        if (found := self._tried.get(shapes)) is None:
            if any(0 in shape for shape in shapes):
                raise InvalidValueError(f"expected dimensions of 1 or more, got the shapes {list(shapes)}")
            ones = [host_empty(shape, NUMPY_TYPES[port.dtype]) for port, shape in zip(self.inputs, shapes, strict=True)]
            for array in ones:
                array.fill(1)
            try:
                found = [array.shape for array in self.run(ones)]
            except InvalidValueError as error:
                raise InvalidValueError(
                    f"expected shapes that the model can run on, got {list(shapes)}: {error.__cause__ or error}"
                ) from error
            if len(self._tried) >= _REMEMBERED_SHAPES:
                self._tried.clear()
            self._tried[shapes] = found
        return found
