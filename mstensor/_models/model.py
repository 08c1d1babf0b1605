"""A model: a session, and tensors of its own for the inputs and outputs."""

import copy
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import FreedError, InvalidTypeError, InvalidValueError
from mstensor._base.shapes import ShapeLike, checked_shape
from mstensor._io.paths import PathLike, as_path
from mstensor._models.ports import Port, position
from mstensor._models.providers import ProviderLike
from mstensor._models.session import Session
from mstensor._models.settings import checked_settings
from mstensor._models.sources import Source, as_source
from mstensor._tensor.tensor import Tensor


class Model:
    """An ONNX, `.ms` or `.mindir` model, from a path or from its bytes. Its tensors live on `device`.

    By default it computes on mstensor's engine if `device` names a GPU and there is no CUDA, and otherwise on ONNX
    Runtime. `providers` chooses instead: `"mstensor"`, one of ONNX Runtime's, `(name, options)`, or a list of those, of
    which the first that can run the model does. Inside `grad` and `compile` it always computes on the engine.

    `threads` limits the CPU's threads, and 0 allows all. `outputs` names the values to give in place of the file's
    outputs. A run that takes more than `timeout` seconds is stopped with `TimeoutError`. `warm_up` has shapes by the
    inputs' names, or a list of such mappings, and the model is run once on each.
    """

    def __init__(
        self,
        source: PathLike | bytes | Source,
        *,
        device: DeviceLike = None,
        threads: int = 0,
        providers: ProviderLike | Sequence[ProviderLike] | None = None,
        outputs: Sequence[str] | None = None,
        timeout: float | None = None,
        warm_up: Mapping[str, ShapeLike] | Sequence[Mapping[str, ShapeLike]] = (),
    ) -> None:
        settings = checked_settings(
            providers, None if device is None else resolve_device(device), threads, outputs, timeout
        )
        session = Session(as_source(source), settings)
        self._session: Session | None = session
        self._device = session.device
        # As the file declares them, which a session after `resize` no longer does.
        self._declared = session.ports
        # No tensor holds strings, so such a port has none of its own.
        self._input_ports = [port for port in session.ports.inputs if not port.is_text]
        self._output_ports = [port for port in session.ports.outputs if not port.is_text]
        self._inputs = [port.zeros(self._device) for port in self._input_ports]
        self._outputs = [port.zeros(self._device) for port in self._output_ports]
        # Each with its place among all the outputs.
        places = [at for at, port in enumerate(session.ports.outputs) if not port.is_text]
        self._own_outputs = list(zip(places, self._output_ports, self._outputs, strict=True))
        self._parameters: dict[str, Tensor] = {}
        self._handing_out = threading.Lock()
        for shapes in [warm_up] if isinstance(warm_up, Mapping) else warm_up:
            session.trial(session.ports.shapes_by_name(shapes))

    @property
    def input_shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Each input's shape as the model declares it, with None for a dynamic dimension."""
        return {port.name: port.shape for port in self._declared.inputs}

    @property
    def output_shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Each output's shape as the model declares it, with None for a dynamic dimension."""
        return {port.name: port.shape for port in self._declared.outputs}

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that the model's exporter stored."""
        return dict(self._live().metadata)

    @property
    def providers(self) -> list[str]:
        """What a plain call computes on: `["mstensor"]`, or those of ONNX Runtime's providers that the model has."""
        return self._live().providers

    def get_inputs(self) -> list[Tensor]:
        """Handles on the model's own inputs, to fill with `set_data`. A dynamic dimension starts as 1."""
        return self._handles(self._input_ports, self._inputs)

    def get_outputs(self) -> list[Tensor]:
        """Handles on the model's own outputs, which `predict()` fills."""
        return self._handles(self._output_ports, self._outputs)

    def parameters(self) -> dict[str, Tensor]:
        """Handles on the float weights, by the file's names. A write to one changes the model."""
        weights = self._live().engine.imported.parameters
        with self._handing_out:
            for name, weight in weights.items():
                # Views, so that freeing one leaves the model whole. They are kept, and `requires_grad` with them.
                if name not in self._parameters or self._parameters[name]._is_freed:
                    self._parameters[name] = weight._view(None)._labelled_like(weight)
            return dict(self._parameters)

    def save(self, path: PathLike) -> None:
        """Write the model with its present weights, in the format that was opened. On an error nothing changes."""
        session = self._live()
        weights = session.weights.tensors if session.weights.are_written else {}
        session.source.save(as_path(path), {name: each._host() for name, each in weights.items()})

    def resize(self, inputs: Sequence[Tensor | str], shapes: Sequence[ShapeLike]) -> None:
        """Give new shapes to inputs, each named by a handle or by its name. On an error nothing changes.

        ONNX allows what it declares as dynamic. A `.ms` or `.mindir` model allows whatever its graph can take.
        """
        session = self._without_strings()
        if len(inputs) != len(shapes):
            raise InvalidValueError(f"expected a shape for each of {len(inputs)} inputs, got {len(shapes)}")
        wanted = [tensor.shape for tensor in self._inputs]
        for each, shape in zip(inputs, shapes, strict=True):
            at = self._position(each)
            wanted[at] = checked_shape(shape, self._input_ports[at].dtype)
        session = session.widened(wanted)
        found = session.output_shapes(wanted)
        changes = [*zip(self._inputs, wanted, strict=True), *((each, found[at]) for at, _, each in self._own_outputs)]
        for tensor, shape in changes:
            self._device.check_size(shape, tensor.dtype)
        for tensor, shape in changes:
            tensor.set_shape(shape)
        if self._session is not None:  # Another thread may have freed it.
            self._session = session

    def predict(
        self,
        inputs: Tensor | Array | Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        parameters: Mapping[str, Tensor] | None = None,
    ) -> list[Tensor]:
        """The outputs, as new tensors, for one input, a list of them, or a mapping from their names.

        Any shape that the model allows will do, and threads may share the model. With no inputs it reads the model's
        own, and also fills its own outputs. `parameters` replaces some or all of the weights for this call. An input
        or output of strings is a list of them.
        """
        if inputs is None:
            self._fill_outputs(parameters)
            return [copy.copy(tensor) for tensor in self._outputs]
        session = self._live()
        results = session.run(*session.ports.bound(inputs), parameters)
        return [port.result(each, self._device) for port, each in zip(session.ports.outputs, results, strict=True)]

    def free(self) -> None:
        """Release the model, its weights and its own tensors. Results live on. Freeing again does nothing."""
        session, self._session = self._session, None
        if session is not None:
            session.weights.free()
        for tensor in (*self._inputs, *self._outputs):
            tensor.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise InvalidTypeError(
            "expected to pickle or copy a model's path or bytes, got the open model: open one in each process, "
            "after save() if its weights have changed"
        )

    @property
    def _guarded_state(self) -> str:
        """A compiled function may read the shapes of the model's own tensors, which `resize` changes."""
        return str([each.shape for each in (*self._inputs, *self._outputs) if not each._is_freed])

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

    def _unfilled_inputs(self) -> list[str]:
        """Those that were never written, nor lent to someone who could write them."""
        return [each.name for each in self.get_inputs() if each.is_zero and each._value().writer is None]

    def _without_strings(self) -> Session:
        if len(self._inputs) < len(self._declared.inputs):
            raise InvalidTypeError(
                "expected a model whose inputs are tensors, got one that takes strings: pass them in"
            )
        return self._session or self._live()

    def _fill_outputs(self, parameters: Mapping[str, Tensor] | None = None) -> None:
        session = self._without_strings()
        results = session.run(session.ports.inputs, self._inputs, parameters)
        for at, port, tensor in self._own_outputs:
            port.store(results[at], tensor)

    def _handles(self, ports: Sequence[Port], tensors: Sequence[Tensor]) -> list[Tensor]:
        self._live()
        # Views, so that freeing one leaves the model's tensor whole.
        return [port.label(tensor._view(None)) for port, tensor in zip(ports, tensors, strict=True)]
