"""A model that trains as MindSpore Lite's does: its file holds the backward pass and the optimiser."""

from __future__ import annotations

import copy
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array, from_numpy
from mstensor._base.errors import FreedError, InvalidValueError, ModelFileError
from mstensor._base.layout import Format
from mstensor._base.shapes import ShapeLike, checked_shape
from mstensor._functions.generator import default_generator
from mstensor._io.paths import PathLike, as_path
from mstensor._io.saving import replacing
from mstensor._ir.device import Device
from mstensor._ir.mode import mode
from mstensor._ir.node import leaf
from mstensor._models.lite_training.graph import SUFFIX
from mstensor._models.model import Model
from mstensor._models.ports import Ports
from mstensor._models.providers import ENGINE
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import replace_with_array

if TYPE_CHECKING:
    from mstensor._models.lite.graph import LiteTensor as Variable
    from mstensor._models.lite.training import Pass, TrainingFile
    from mstensor._models.lite.training.passes import Setting
    from mstensor._models.lite.translation import Shapes
    from mstensor._models.lite_training.compiled import CompiledPass

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _alone(method: Callable[Concatenate[TrainingModel, _P], _R]) -> Callable[Concatenate[TrainingModel, _P], _R]:
    """One call at a time, so that none sees half a step. None is part of a gradient or a graph."""

    @wraps(method)
    def locked(self: TrainingModel, /, *arguments: _P.args, **named: _P.kwargs) -> _R:
        with self._lock, mode.set(lazy=False, recording=False):
            self._live()
            return method(self, *arguments, **named)

    return locked


class TrainingModel(Model):
    """It starts in eval mode. Its outputs are those of the present mode."""

    _evaluate: CompiledPass
    _step: CompiledPass
    _shapes: Shapes

    def __init__(self, file: TrainingFile, device: Device) -> None:
        from mstensor._models.lite.training import Passes

        self._file, self._device, self._lock = file, device, threading.RLock()
        self._is_freed = self.is_training = False
        self._passes = Passes(file, int(default_generator(CPU).integers((), 0, 2**32).item()))
        self._batch_size = 1  # In steps.
        self._batch_steps, self._has_sums = 0, False
        self._batch_passes: list[CompiledPass] = []  # Compiled when a virtual batch is first asked for.
        self._compile({})
        self._tensors = {variable: self._first_value(variable) for variable in self._passes.state}
        ports = self._evaluate.inputs
        self._input_ports = [ports[each] for each in file.graph.inputs]
        self._inputs = [port.zeros(device) for port in self._input_ports]
        self._tensors.update(zip(file.graph.inputs, self._inputs, strict=True))
        results = self._step.results | self._evaluate.results
        self._results = {variable: port.zeros(device) for variable, port in results.items()}
        self._show_outputs()

    @property
    def metadata(self) -> dict[str, str]:
        self._live()
        return {key: value for key, value in self._file.graph.metadata.items() if value}

    @property
    def providers(self) -> list[str]:
        self._live()
        return [ENGINE]

    @_alone
    def set_train_mode(self, is_training: bool) -> None:
        """Leaving train mode applies what a virtual batch has summed so far."""
        if not is_training:
            self._apply_sums()
        self.is_training, self._batch_steps = is_training, 0
        self._show_outputs()

    @_alone
    def set_learning_rate(self, rate: float) -> None:
        if not 0 <= rate < math.inf:
            raise InvalidValueError(f"expected a finite learning rate of 0 or more, got {rate}")
        self._set(self._passes.rate, 0, rate)

    @_alone
    def set_virtual_batch(self, steps: int, rate: float, momentum: float) -> None:
        """Make one update from the summed gradients of each `steps` steps.

        A negative rate, or momentum of batch normalisation, stands for the present one over `steps`. With one step or
        fewer, both become the file's again.
        """
        settings = (self._passes.rate, rate), (self._passes.momentum, momentum)
        if steps > 1 and not all(math.isfinite(wanted) for _, wanted in settings):
            raise InvalidValueError(f"expected a finite learning rate and momentum, got {rate} and {momentum}")
        if steps > 1 and not self._batch_passes:
            self._batch_passes = self._compile_batch(self._shapes)
            self._tensors |= {each: self._first_value(each) for each in self._passes.batch_state}
        self._apply_sums()
        for setting, wanted in settings:
            if steps <= 1 or self._batch_size > 1:
                self._set(setting, 1, 0)
            if steps > 1 and wanted >= 0:
                self._set(setting, 0, wanted)
            elif steps > 1:
                self._set(setting, *(self._tensors[each]._host().item() / steps for each in setting))
        self._batch_size, self._batch_steps = max(steps, 1), 0

    @_alone
    def feature_maps(self) -> list[Tensor]:
        """New handles on every float32 constant, in the file's order."""
        return [self._handle(each) for each in self._file.feature_maps]

    @_alone
    def update_feature_maps(self, tensors: Sequence[Tensor]) -> None:
        """Copy each tensor's bytes into the feature maps of its name. Those before a bad one stay applied."""
        if not tensors:
            raise InvalidValueError("expected one or more feature maps, got none")
        for given in tensors:
            if not (targets := [self._tensors[each] for each in self._file.feature_maps if each.name == given.name]):
                raise InvalidValueError(f"expected the name of one of the model's feature maps, got {given.name!r}")
            data = np.ascontiguousarray(given._host()).reshape(-1).view(np.uint8)
            if sizes := {4 * each._value().size for each in targets} - {data.size}:
                raise InvalidValueError(f"expected {min(sizes)} bytes for {given.name!r}, got {data.size}")
            for target in targets:
                replace_with_array(target, data.view(np.float32), self._device.upload)

    @_alone
    def export(self, path: str, quantizing: int, for_inference: bool, outputs: Sequence[str]) -> None:
        """Write a `.ms` file with the present state. `.ms` is added to a path that lacks it."""
        from mstensor._models.lite.training import exported

        _checked_target(path)
        target = _checked_target(path if path.endswith(SUFFIX) else path + SUFFIX)
        data = exported(self._file, self._state(), quantizing, for_inference=for_inference, outputs=outputs)
        with replacing(target) as draft:
            draft.write_bytes(data)

    @_alone
    def export_for_micro(self, path: str, half: bool, changeable: Sequence[str]) -> None:
        """Write the bare constants of the export for inference, as MindSpore Lite Micro reads them."""
        from mstensor._models.lite.training import micro_weights

        target, data = _checked_target(path), micro_weights(self._file, self._state(), changeable, half=half)
        with replacing(target) as draft:
            draft.write_bytes(data)

    @_alone
    def parameters(self) -> dict[str, Tensor]:
        from mstensor._models.lite.graph import needed
        from mstensor._models.lite.parameters import named_parameters

        graph = copy.copy(self._file.graph)
        graph.nodes = needed(graph.nodes, self._file.eval_outputs)
        return {name: self._handle(each) for name, each in named_parameters(graph).items() if each in self._tensors}

    @_alone
    def save(self, path: PathLike) -> None:
        from mstensor._models.lite.training import exported

        data = exported(self._file, self._state(), 0, for_inference=False, outputs=())
        with replacing(path) as draft:
            draft.write_bytes(data)

    @_alone
    def resize(self, inputs: Sequence[Tensor | str], shapes: Sequence[ShapeLike]) -> None:
        """Both modes must take the shapes. Most graphs hold their batch size in constants, and so take no others."""
        if len(inputs) != len(shapes):
            raise InvalidValueError(f"expected a shape for each of {len(inputs)} inputs, got {len(shapes)}")
        wanted = [tensor.shape for tensor in self._inputs]
        for each, shape in zip(inputs, shapes, strict=True):
            at = self._position(each)
            wanted[at] = checked_shape(shape, self._input_ports[at].dtype)
            self._device.check_size(wanted[at], self._input_ports[at].dtype)
        self._compile({port.onnx_name: shape for port, shape in zip(self._input_ports, wanted, strict=True)})
        for tensor, shape in zip(self._inputs, wanted, strict=True):
            tensor.set_shape(shape)
        for variable, port in (self._step.results | self._evaluate.results).items():
            self._results[variable].set_shape(port.shape_for({}))

    @_alone
    def predict(self, inputs: Any = None, *, parameters: Mapping[str, Tensor] | None = None) -> list[Tensor]:
        """One step in the present mode."""
        if parameters is not None:
            raise InvalidValueError("expected no parameters for a training graph, which has its own gradients")
        if inputs is None:
            self._fill_outputs()
            return [copy.copy(tensor) for tensor in self._outputs]
        ports, values = self._declared.bound(inputs)
        given = [
            (each if isinstance(each, Tensor) else port.result(port.array(each).copy(), self._device))
            for port, each in zip(ports, values, strict=True)
        ]
        results = self._run(self._tensors | dict(zip(self._file.graph.inputs, given, strict=True)))
        return [port.label(results[each]) for port, each in zip(self._output_ports, self._shown, strict=True)]

    def free(self) -> None:
        with self._lock:
            self._is_freed = True
            for tensor in (*self._tensors.values(), *self._results.values()):
                tensor.free()

    def _live(self) -> Any:
        if self._is_freed:
            raise FreedError("expected a live model, got one that was freed")

    def _unfilled_inputs(self) -> list[str]:
        """In eval mode the labels, which come last, may stay unfilled if the loss is not computed."""
        ports = [port for variable, port in self._present().reads.items() if variable in self._file.graph.inputs]
        if not self.is_training and self._file.predictions and len(self._input_ports) > 1:
            ports = [port for port in ports if port.onnx_name != self._input_ports[-1].onnx_name]
        return [name for name in super()._unfilled_inputs() if name in (port.name for port in ports)]

    @_alone
    def _fill_outputs(self, parameters: Mapping[str, Tensor] | None = None) -> None:
        ports = self._present().results
        for variable, value in self._run(self._tensors).items():
            ports[variable].store(value, self._results[variable])

    def _present(self) -> CompiledPass:
        if not self.is_training:
            return self._evaluate
        return self._batch_passes[0] if self._batch_size > 1 else self._step

    def _run(self, tensors: Mapping[Variable, Tensor]) -> dict[Variable, Tensor]:
        present = self._present()
        results = dict(zip(present.results, present.run(tensors), strict=True))
        if self.is_training and self._batch_size > 1:
            self._batch_steps, self._has_sums = (self._batch_steps + 1) % self._batch_size, True
            if not self._batch_steps:
                self._apply_sums()
        return results

    def _apply_sums(self) -> None:
        if self._has_sums and len(self._batch_passes) > 1:
            self._batch_passes[1].run(self._tensors)
        self._has_sums = False

    def _compile(self, shapes: Shapes) -> None:
        """All passes or, after an error, none."""
        passes = self._passes
        evaluate = self._compiled(lambda: passes.evaluating(shapes))
        step = self._compiled(lambda: passes.stepping(shapes))
        self._batch_passes = self._compile_batch(shapes) if self._batch_passes else []
        self._evaluate, self._step, self._shapes = evaluate, step, shapes

    def _compile_batch(self, shapes: Shapes) -> list[CompiledPass]:
        """The pass that sums gradients and, if there is an optimiser, the one that applies the sums."""
        summing = self._compiled(lambda: self._passes.stepping(shapes, accumulates=True))
        return [summing, self._compiled(self._passes.updating)] if self._passes.batch_state else [summing]

    def _compiled(self, write: Callable[[], Pass]) -> CompiledPass:
        from mstensor._models.lite_training.compiled import CompiledPass

        try:
            return CompiledPass(write(), self._device)
        except InvalidValueError as error:
            raise ModelFileError(f"expected a training graph that can run: {error}") from error

    def _show_outputs(self) -> None:
        self._shown = self._file.train_outputs if self.is_training else self._file.eval_outputs
        self._output_ports = [self._present().results[each] for each in self._shown]
        self._outputs = [self._results[each] for each in self._shown]
        self._declared = Ports(self._input_ports, self._output_ports)

    def _first_value(self, variable: Variable) -> Tensor:
        data = np.array(variable.data, np.float32 if variable.dtype == np.float16 else None, order="C")
        return Tensor(leaf(self._device.upload(data), data.shape, from_numpy(data.dtype), self._device))

    def _handle(self, variable: Variable) -> Tensor:
        """A view, so that freeing it leaves the model whole."""
        handle = self._tensors[variable]._view(None)
        handle._labelled(variable.name, Format.NHWC if handle.ndim == 4 and not variable.is_labelled_nchw else None)
        return handle

    def _set(self, setting: Setting, factor: float, fixed: float) -> None:
        for variable, number in zip(setting, (factor, fixed), strict=True):
            replace_with_array(self._tensors[variable], np.array(number, np.float32), self._device.upload)

    def _state(self) -> dict[Variable, Array]:
        return {variable: self._tensors[variable]._host() for variable in self._passes.state}


def _checked_target(path: str) -> Path:
    """Lite makes no folders."""
    target = as_path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise InvalidValueError(f"expected the path of a file in an existing folder, got {path!r}")
    return target
