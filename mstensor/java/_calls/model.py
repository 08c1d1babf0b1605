"""The calls behind `Model`, `Graph` and `ModelParallelRunner`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models import sources
from mstensor._models.model import Model
from mstensor._models.ports import position
from mstensor._models.providers import ANY_GPU, CPU, ENGINE
from mstensor._models.runner import Runner
from mstensor._models.settings import checked_settings
from mstensor._models.sources import Source, as_source
from mstensor._tensor.tensor import Tensor
from mstensor.java._calls.tensor import write
from mstensor.java._holds import Opaque
from mstensor.java._mode import in_callers_mode
from mstensor.java._wire import KIND_OF

# By `DeviceType` code. A model warns of one that is not there, and goes on to the next.
_PROVIDERS = (CPU, ANY_GPU, "NnapiExecutionProvider", "CANNExecutionProvider")
# The attribute of an input's value that came from a Java array, which Lite's `predict` reads again.
_FROM_ARRAY = "is_from_java_array"
_LARGEST_SENT_UNASKED = 8 << 10  # Copying so many bytes costs less than a call.


def _source(source: str | Array | Source, siblings: Mapping[str, Array] | None = None) -> Source:
    if isinstance(source, str | Source):
        return as_source(source)
    return as_source(source.tobytes(), {name: each.tobytes() for name, each in (siblings or {}).items()})


def _providers(device_types: Array) -> list[str]:
    """The CPU runs whatever the other devices cannot."""
    return [*dict.fromkeys(_PROVIDERS[code] for code in [*device_types.tolist(), 0]), ENGINE]


def weight_files(model: Array) -> list[str]:
    """The names of the files beside a model that hold its weights."""
    return sources.weight_files(model.tobytes())


def load(source: str | Array, siblings: Mapping[str, Array], options: Mapping[str, Any]) -> Opaque:
    """A model from a path, or from its bytes and those of the files beside it, with Python's own options."""
    return Opaque(Model(_source(source, siblings), **options))


def build(source: str | Array | Source, threads: int, device_types: Array) -> Opaque:
    """A model from a path, from bytes or from a graph, with the settings of an `MSContext`."""
    return Opaque(Model(_source(source), threads=threads, providers=_providers(device_types)))


def tensors(model: Model, of_inputs: bool) -> list[Tensor]:
    """New handles on the model's inputs or outputs."""
    return model.get_inputs() if of_inputs else model.get_outputs()


def output_names(model: Model) -> list[str]:
    return [each.name for each in model.get_outputs()]


def place(model: Model, of_inputs: bool, name: str | None) -> int:
    """Where an input or an output stands among the others."""
    ports = model._input_ports if of_inputs else model._output_ports
    return position(ports, name, "inputs" if of_inputs else "outputs")


def tensor_at(model: Model, of_inputs: bool, at: int) -> Tensor:
    """A new handle on one input or output."""
    return tensors(model, of_inputs)[at]


def outputs_of_node(model: Model, name: str) -> Array:
    """The positions of those outputs that a node gives."""
    nodes = [port.node for port in model._output_ports]
    if name not in nodes:
        raise InvalidValueError(f"expected one of the nodes that give the outputs, {nodes}, got {name!r}")
    return np.array([at for at, node in enumerate(nodes) if node == name], np.int32)


def shapes(model: Model, of_inputs: bool) -> dict[str, Array]:
    """The declared shapes, with -1 for a dynamic dimension."""
    declared = model.input_shapes if of_inputs else model.output_shapes
    return {name: _dims(shape) for name, shape in declared.items()}


def declared_inputs(model: Model) -> list[Array]:
    """The same for the model's own inputs, by position, since two may have one name."""
    return [_dims(port.shape) for port in model._input_ports]


def _dims(shape: Sequence[int | None]) -> Array:
    return np.array([-1 if length is None else length for length in shape], np.int32)


def metadata(model: Model) -> dict[str, str]:
    return model.metadata


def providers(model: Model) -> list[str]:
    return model.providers


def parameters(model: Model) -> dict[str, Tensor]:
    """New handles, since closing one in Java frees it."""
    return {name: each._view(None)._labelled_like(each) for name, each in model.parameters().items()}


def save(model: Model, path: str) -> None:
    model.save(path)


def resize(model: Model, inputs: Sequence[Tensor] | None, shapes: Sequence[Array] | None) -> Array:
    """Gives the positions of the inputs."""
    if inputs is None or shapes is None:
        raise InvalidValueError("expected inputs and their shapes, got null")
    model.resize(inputs, shapes)
    return np.array([model._position(each) for each in inputs], np.int32)


def mark_as_array(handle: Tensor, data: Array | None) -> None:
    """Write `data`, if there is any, and note that the input's present value came from a Java array."""
    if data is not None:
        write(handle, data)
    setattr(handle._named()._node or handle._root()._value(), _FROM_ARRAY, True)


def unwritten_since_array(model: Model) -> Array:
    """For each input, whether nothing has written it since `mark_as_array`, or could have."""
    nodes = [each._value() for each in model._inputs]
    return np.array([hasattr(node, _FROM_ARRAY) and node.writer is None for node in nodes], np.bool_)


def set_input(model: Model, at: int, data: Array) -> None:
    """`mark_as_array` for the input at a position."""
    mark_as_array(model._inputs[at], data)


def predict(model: Model, *inputs: Array | None) -> Array | list[Array | None] | None:
    """Go from the model's own inputs to its own outputs. `inputs` has new values for those, or None for no change.

    It gives each output's elements, or None where Java should ask for them. A lone one crosses sooner without a list.
    """
    for at, data in enumerate(inputs):
        if data is not None:
            write(model._inputs[at], data)
    model._fill_outputs()
    outputs = model._outputs
    return _if_small(outputs[0]) if len(outputs) == 1 else list(map(_if_small, outputs))


def predict_if_filled(model: Model, *inputs: Array | None) -> Array | list[Array | None] | None:
    """`predict`, unless an input was never written."""
    for tensor, data in zip(model._inputs, inputs, strict=True):
        if data is not None:
            write(tensor, data)
    if empty := model._unfilled_inputs():
        raise InvalidValueError(f"expected data in every input, got none in {empty}: call setData")
    return predict(model)


def _if_small(output: Tensor) -> Array | None:
    data = (node := output._node) and node.data
    return data if type(data) is np.ndarray and data.nbytes <= _LARGEST_SENT_UNASKED and data.dtype in KIND_OF else None


@in_callers_mode
def run(
    model: Model, inputs: Sequence[Tensor] | Mapping[str, Any] | None, parameters: Mapping[str, Tensor] | None
) -> list[Tensor]:
    """Go from the caller's tensors to new ones."""
    return [each for each in model.predict(inputs or (), parameters=parameters) if isinstance(each, Tensor)]


@in_callers_mode
def run_values(model: Model, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """`run` with the ports of strings too."""
    return dict(zip(model.output_shapes, model.predict(inputs), strict=True))


def free(model: Model) -> None:
    model.free()


def runner(path: str, workers: int, threads: int, device_types: Array) -> tuple[Opaque, int]:
    """A runner with the settings of a `RunnerConfig`, and how many calls it takes at once."""
    made = Runner(as_source(path), workers, checked_settings(_providers(device_types), None, threads))
    return Opaque(made), made.workers


def runner_warm_up(runner: Runner, shapes: Mapping[str, Array]) -> None:
    runner.warm_up(shapes)


def runner_tensors(runner: Runner, of_inputs: bool) -> list[Tensor]:
    return runner.new_inputs() if of_inputs else runner.new_outputs()


def runner_predict(runner: Runner, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """Fill the caller's outputs or, if there are none, give new ones."""
    if not outputs:
        return runner.predict(inputs)
    runner.predict_into(inputs, outputs)
    return []
