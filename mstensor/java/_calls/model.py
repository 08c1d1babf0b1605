"""The calls behind `Model`, `Graph` and `ModelParallelRunner`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.model import Model
from mstensor._models.ports import position
from mstensor._models.providers import ANY_GPU, CPU
from mstensor._models.runner import Runner
from mstensor._models.sources import Source, as_source
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Held

# By `DeviceType` code. ONNX Runtime warns of one that it was built without, and goes on to the next.
_PROVIDERS = (CPU, ANY_GPU, "NnapiExecutionProvider", "CANNExecutionProvider")


def _source(source: str | Array | Source) -> Source:
    return as_source(source if isinstance(source, str | Source) else source.tobytes())


def _providers(device_types: Array) -> list[str]:
    """The CPU runs whatever the other devices cannot."""
    return list(dict.fromkeys(_PROVIDERS[code] for code in [*device_types.tolist(), 0]))


def load(source: str | Array, options: Mapping[str, Any]) -> Held:
    """A model from a path or from bytes, with Python's own options."""
    return Held(Model(_source(source), **options))


def build(source: str | Array | Source, threads: int, device_types: Array) -> Held:
    """A model from a path, from bytes or from a graph, with the settings of an `MSContext`."""
    return Held(Model(_source(source), threads=threads, providers=_providers(device_types)))


def graph(path: str) -> Held:
    """A file that is known to hold a model."""
    source = as_source(path)
    source.open(1, [CPU])
    return Held(source)


def tensors(model: Model, of_inputs: bool) -> list[Tensor]:
    """New handles on the model's inputs or outputs."""
    return model.get_inputs() if of_inputs else model.get_outputs()


def output_names(model: Model) -> list[str]:
    return [port.name for port in model._live().outputs]


def named(model: Model, of_inputs: bool, name: str | None) -> Tensor:
    """A new handle on one input or output."""
    session = model._live()
    at = position(session.inputs, name, "inputs") if of_inputs else position(session.outputs, name, "outputs")
    return tensors(model, of_inputs)[at]


def outputs_of_node(model: Model, name: str) -> list[Tensor]:
    """New handles on those outputs that a node gives."""
    session = model._live()
    nodes = [session.source.producers().get(port.onnx_name) for port in session.outputs]
    if name not in nodes:
        raise InvalidValueError(f"expected one of the nodes that give the outputs, {nodes}, got {name!r}")
    return [handle for handle, node in zip(model.get_outputs(), nodes, strict=True) if node == name]


def shapes(model: Model, of_inputs: bool) -> dict[str, Array]:
    """The declared shapes, with -1 for a dynamic dimension."""
    declared = model.input_shapes if of_inputs else model.output_shapes
    return {name: np.array([-1 if n is None else n for n in shape], np.int32) for name, shape in declared.items()}


def metadata(model: Model) -> dict[str, str]:
    return model.metadata


def providers(model: Model) -> list[str]:
    return model.providers


def resize(model: Model, inputs: Sequence[Tensor] | None, shapes: Sequence[Array] | None) -> None:
    if inputs is None or shapes is None:
        raise InvalidValueError("expected inputs and their shapes, got null")
    model.resize(inputs, shapes)


def check_filled(model: Model) -> None:
    """Refuse inputs that were never written, nor lent to someone who could write them."""
    if empty := [each.name for each in model.get_inputs() if each.is_zero and each._value().writer is None]:
        raise InvalidValueError(f"expected data in every input, got none in {empty}: call setData")


def predict(model: Model) -> None:
    """Go from the model's own inputs to its own outputs."""
    model._fill_outputs()


def run(model: Model, inputs: Sequence[Tensor] | Mapping[str, Tensor] | None) -> list[Tensor]:
    """Go from the caller's tensors to new ones."""
    return model.predict(inputs or ())


def free(model: Model) -> None:
    model.free()


def runner(path: str, workers: int, threads: int, device_types: Array) -> tuple[Held, int]:
    """A runner, and how many calls it takes at once."""
    made = Runner(as_source(path), workers, threads, _providers(device_types))
    return Held(made), made.workers


def runner_tensors(runner: Runner, of_inputs: bool) -> list[Tensor]:
    return runner.new_inputs() if of_inputs else runner.new_outputs()


def runner_predict(runner: Runner, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """Fill the caller's outputs or, if there are none, give new ones."""
    if not outputs:
        return runner.predict(inputs)
    runner.predict_into(inputs, outputs)
    return []
