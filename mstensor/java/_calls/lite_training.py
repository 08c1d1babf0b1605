"""The calls behind `Graph`, and behind the methods with which MindSpore Lite's `Model` trains."""

import warnings
from collections.abc import Sequence

from mstensor._backends.cpu.device import CPU
from mstensor._backends.devices import resolve_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import DeviceError, InvalidValueError
from mstensor._ir.device import Device
from mstensor._models.lite_training import Graph, TrainingModel
from mstensor._models.model import Model
from mstensor._tensor.tensor import Tensor
from mstensor.java._calls import model as inference
from mstensor.java._holds import Opaque

_DT_GPU = 1


def graph(path: str) -> Opaque:
    """A file that is known to hold a model."""
    return Opaque(Graph(path))


def build(graph: Graph, threads: int, device_types: Array, loss_name: str | None, loss_scale: float) -> Opaque:
    """A model for training if the graph is one, and otherwise for inference."""
    if (file := graph.for_training(loss_name)) is None:
        return inference.build(graph.source, threads, device_types)
    if not loss_scale > 0:
        raise InvalidValueError(f"expected a loss scale above 0, got {loss_scale}")
    return Opaque(TrainingModel(file, _device(device_types)))


def _device(device_types: Array) -> Device:
    if device_types[0] == _DT_GPU:
        try:
            return resolve_device("gpu")
        except DeviceError as error:
            warnings.warn(f"this model trains on the CPU: {error}", RuntimeWarning, stacklevel=1)
    return CPU


def _training(model: Model) -> TrainingModel:
    if not isinstance(model, TrainingModel):
        raise InvalidValueError(
            "expected a model for training, got one for inference: build it from a Graph that holds a training graph"
        )
    return model


def trains(model: Model) -> bool:
    return isinstance(model, TrainingModel)


def set_train_mode(model: Model, is_training: bool) -> None:
    if is_training or isinstance(model, TrainingModel):
        _training(model).set_train_mode(is_training)


def train_mode(model: Model) -> bool:
    return isinstance(model, TrainingModel) and model.is_training


def set_learning_rate(model: Model, rate: float) -> None:
    _training(model).set_learning_rate(rate)


def set_virtual_batch(model: Model, steps: int, rate: float, momentum: float) -> None:
    _training(model).set_virtual_batch(steps, rate, momentum)


def feature_maps(model: Model) -> list[Tensor]:
    return _training(model).feature_maps()


def update_feature_maps(model: Model, tensors: Sequence[Tensor | None] | None) -> None:
    training = _training(model)
    if tensors is None or any(each is None for each in tensors):
        raise InvalidValueError("expected a list of feature maps, got null or a list that holds null")
    training.update_feature_maps([each for each in tensors if each is not None])


def _required(path: str | None) -> str:
    if path is None:
        raise InvalidValueError("expected the name of a file, got null")
    return path


def export(model: Model, path: str | None, quantizing: int, for_inference: bool, names: Sequence[str] | None) -> None:
    _training(model).export(_required(path), quantizing, for_inference, names or ())


def export_for_micro(model: Model, path: str | None, for_inference: bool, half: bool, names: Sequence[str]) -> None:
    training = _training(model)
    if not for_inference:
        raise InvalidValueError("expected isInference, since Micro takes only the weights of a model for inference")
    training.export_for_micro(_required(path), half, names)
