"""A model: a session, and tensors of its own for the inputs and outputs."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import FreedError, InvalidValueError
from mstensor._base.shapes import ShapeLike, checked_shape
from mstensor._io.paths import PathLike
from mstensor._models.ports import Port, in_order, position
from mstensor._models.providers import ANY_GPU, CPU, Provider, as_providers, checked_threads
from mstensor._models.session import Session
from mstensor._models.sources import Source, as_source
from mstensor._tensor.conversion import as_array
from mstensor._tensor.tensor import Tensor


class Model:
    """An ONNX, `.ms` or `.mindir` model, from a path or from its bytes. Its tensors live on `device`.

    ONNX Runtime computes with `threads` threads (0 leaves the choice to it) on its `providers`. By default those are
    a GPU's if `device` names one, and otherwise the CPU's.
    """

    def __init__(
        self,
        source: PathLike | bytes | Source,
        *,
        device: DeviceLike = None,
        threads: int = 0,
        providers: str | Sequence[Provider] | None = None,
    ) -> None:
        checked_threads(threads)
        self._device = resolve_device(device)
        if providers is None:
            providers = [ANY_GPU, CPU] if device is not None and self._device.kind == "gpu" else [CPU]
        session = Session(as_source(source), threads, as_providers(providers))
        self._session: Session | None = session
        # As the file declares them, which a session after `resize` no longer does.
        self._input_ports, self._output_ports = session.inputs, session.outputs
        self._inputs = [port.zeros(self._device) for port in session.inputs]
        self._outputs = [port.zeros(self._device) for port in session.outputs]

    @property
    def input_shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Each input's shape as the model declares it, with None for a dynamic dimension."""
        return {port.name: port.shape for port in self._input_ports}

    @property
    def output_shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Each output's shape as the model declares it, with None for a dynamic dimension."""
        return {port.name: port.shape for port in self._output_ports}

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that the model's exporter stored."""
        return self._live().metadata

    @property
    def providers(self) -> list[str]:
        """ONNX Runtime's providers that the model really has. An op runs on the first one that can run it."""
        return list(self._live().runtime.providers)

    def get_inputs(self) -> list[Tensor]:
        """Handles on the model's own inputs, to fill with `set_data`. A dynamic dimension starts as 1."""
        return self._handles(self._input_ports, self._inputs)

    def get_outputs(self) -> list[Tensor]:
        """Handles on the model's own outputs, which `predict()` fills."""
        return self._handles(self._output_ports, self._outputs)

    def resize(self, inputs: Sequence[Tensor | str], shapes: Sequence[ShapeLike]) -> None:
        """Give new shapes to inputs, each named by a handle or by its name. On an error nothing changes.

        ONNX allows what it declares as dynamic. A `.ms` or `.mindir` model allows whatever its graph can take.
        """
        session = self._live()
        if len(inputs) != len(shapes):
            raise InvalidValueError(f"expected a shape for each of {len(inputs)} inputs, got {len(shapes)}")
        wanted = [tensor.shape for tensor in self._inputs]
        for each, shape in zip(inputs, shapes, strict=True):
            at = self._position(each)
            wanted[at] = checked_shape(shape, session.inputs[at].dtype)
        session = session.widened(wanted)
        changes = list(zip([*self._inputs, *self._outputs], [*wanted, *session.output_shapes(wanted)], strict=True))
        for tensor, shape in changes:
            self._device.check_size(shape, tensor.dtype)
        for tensor, shape in changes:
            tensor.set_shape(shape)
        if self._session is not None:  # Another thread may have freed it.
            self._session = session

    def predict(self, inputs: Tensor | Array | Sequence[Any] | Mapping[str, Any] | None = None) -> list[Tensor]:
        """The outputs, as new tensors, for one input, a list of them, or a mapping from their names.

        Any shape that the model allows will do, and threads may share the model. With no argument it reads the
        model's own inputs and also fills its own outputs.
        """
        if inputs is None:
            self._fill_outputs()
            return [copy.copy(tensor) for tensor in self._outputs]
        session = self._live()
        values = in_order(session.inputs, inputs)
        arrays = session.run([value._host() if isinstance(value, Tensor) else as_array(value) for value in values])
        return [port.tensor(array, self._device) for port, array in zip(session.outputs, arrays, strict=True)]

    def free(self) -> None:
        """Release the model and its own tensors. What `predict` returned lives on. Freeing again does nothing."""
        self._session = None
        for tensor in (*self._inputs, *self._outputs):
            tensor.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def _live(self) -> Session:
        if (session := self._session) is None:
            raise FreedError("expected a live model, got one that was freed")
        return session

    def _position(self, named: Tensor | str) -> int:
        if not isinstance(named, Tensor):
            return position(self._input_ports, named, "inputs")
        # Two inputs of a `.ms` file may have one name.
        owned = [at for at, tensor in enumerate(self._inputs) if tensor is named._root()]
        return owned[0] if owned else self._position(named.name)

    def _fill_outputs(self) -> None:
        arrays = self._live().run([tensor._host() for tensor in self._inputs])
        for port, array, tensor in zip(self._output_ports, arrays, self._outputs, strict=True):
            port.store(array, tensor)

    def _handles(self, ports: Sequence[Port], tensors: Sequence[Tensor]) -> list[Tensor]:
        self._live()
        # Views, so that freeing one leaves the model's tensor whole.
        return [port.label(tensor._view(None)) for port, tensor in zip(ports, tensors, strict=True)]
