"""A pass of a training graph, ready to run on tensors."""

from collections.abc import Mapping

import onnx

from mstensor._base import cancellation
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError, ModelFileError
from mstensor._ir.device import Device
from mstensor._models import lite
from mstensor._models.importer import ImportedModel
from mstensor._models.lite.graph import LiteTensor as Variable
from mstensor._models.lite.training import Pass
from mstensor._models.ports import Port
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import replace


class CompiledPass:
    """Raises `ModelFileError` if the pass cannot run on the shapes that it was written for."""

    def __init__(self, written: Pass, device: Device) -> None:
        translation = written.translation
        self.inputs = {
            variable: _port(port, "input" if variable.data is None else "weight")
            for variable, port in zip(written.reads, translation.inputs, strict=True)
        }
        self.results = dict(zip(written.results, map(_port, translation.outputs), strict=False))
        self._writes, self._errors = written.writes, written.errors
        try:
            self._function = ImportedModel(onnx.load_from_string(translation.onnx), device, weights=())
            if not any(None in port.shape for port in translation.inputs):
                self._function.output_specs(
                    {port.onnx_name: (port.shape_for({}), port.dtype) for port in self.inputs.values()}
                )
        except (InvalidIndexError, InvalidTypeError, InvalidValueError) as error:
            raise ModelFileError(str(error)) from error
        used = set(self._function.inputs)
        self.reads = {variable: port for variable, port in self.inputs.items() if port.onnx_name in used}

    def run(self, tensors: Mapping[Variable, Tensor]) -> list[Tensor]:
        """Gives the results, and writes the new state into `tensors`. After an error, nothing is written."""
        for variable, port in self.reads.items():
            port.check(tensors[variable])
        inputs = {port.onnx_name: tensors[variable] for variable, port in self.reads.items()}
        outputs = list(self._function(inputs, None, cancellation.check).values())
        given = len(self.results)
        for error, test in zip(self._errors, outputs[given + len(self._writes) :], strict=True):
            holds, *numbers = test._host().reshape(-1).tolist()
            if not holds:
                raise InvalidValueError(error.format(*numbers))
        for variable, value in zip(self._writes, outputs[given:], strict=False):
            replace(tensors[variable], value._kept())
        return outputs[:given]


def _port(port: lite.LitePort, role: str = "output") -> Port:
    return Port(port.name, port.onnx_name, port.dtype, port.shape, port.format, port.quantization, port.node, role=role)
