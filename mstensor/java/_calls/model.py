"""The calls behind `com.mindspore.Model`."""

from collections.abc import Sequence

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._models.model import Model
from mstensor._tensor.tensor import Tensor
from mstensor.java._holds import Held

_ONNX = 3
# By `DeviceType` code. ONNX Runtime warns of one that it was built without, and goes on to the next.
_PROVIDERS = ("CPUExecutionProvider", "CUDAExecutionProvider", "NnapiExecutionProvider", "CANNExecutionProvider")


def build(source: str | Array, model_type: int, threads: int, device_types: Array) -> Held:
    """A model from a path or from bytes. The CPU runs whatever the other devices cannot."""
    if model_type != _ONNX:
        raise InvalidValueError(
            f"expected the model type MT_ONNX ({_ONNX}), got {model_type}: "
            "MindIR, .ms, AIR and OM models are not supported"
        )
    providers = list(dict.fromkeys(_PROVIDERS[code] for code in [*device_types.tolist(), 0]))
    return Held(Model(source if isinstance(source, str) else source.tobytes(), threads=threads, providers=providers))


def tensors(model: Model, of_inputs: bool) -> list[Tensor]:
    """New handles on the model's inputs or outputs."""
    return model.get_inputs() if of_inputs else model.get_outputs()


def output_names(model: Model) -> list[str]:
    return [each.name for each in model.get_outputs()]


def named(model: Model, of_inputs: bool, name: str | None) -> Tensor:
    """A new handle on one input or output."""
    by_name = {each.name: each for each in tensors(model, of_inputs)}
    if name is None or name not in by_name:
        raise InvalidValueError(f"expected one of the names {list(by_name)}, got {name!r}")
    return by_name[name]


def resize(model: Model, inputs: Sequence[Tensor] | None, shapes: Sequence[Array] | None) -> None:
    if inputs is None or shapes is None:
        raise InvalidValueError("expected inputs and their shapes, got null")
    model.resize(inputs, shapes)


def predict(model: Model) -> None:
    """Go from the model's own inputs to its own outputs."""
    model.predict()


def run(model: Model, inputs: Sequence[Tensor] | None) -> list[Tensor]:
    """Go from the caller's tensors to new ones."""
    return model.predict(inputs or ())


def free(model: Model) -> None:
    model.free()
