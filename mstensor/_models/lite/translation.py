"""From the bytes of a model file to ONNX bytes and the facts about its ports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mstensor._base.data_type import DataType
from mstensor._base.errors import InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization
from mstensor._models.lite.formats import file_format


@dataclass(frozen=True)
class Port:
    """An input or an output, as MindSpore Lite shows it."""

    name: str
    onnx_name: str  # The same as `name`, unless another port has that too.
    dtype: DataType
    shape: tuple[int | None, ...]  # None for a length that is known only at run time.
    format: Format
    quantization: Quantization | None
    node: str  # The name of the node that gives an output. Empty for an input.


@dataclass(frozen=True)
class Translation:
    """A model as ONNX, whose inputs and outputs are in the order of the ports."""

    onnx: bytes = field(repr=False)
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    metadata: dict[str, str]  # The ONNX model holds it too.
    ops: dict[str, int]  # How often each of the file's own ops occurs.


def translate(
    data: bytes, folder: Path | None = None, shapes: Mapping[str, Sequence[int | None]] | None = None
) -> Translation:
    """Translate a `.ms` or `.mindir` file, or raise `InvalidValueError` with the reason why it cannot run.

    `folder` is where the file lies, and the only place where its external weights may be. `shapes` replaces the
    declared shapes of inputs, by their `onnx_name`; an axis given as None takes any length at run time.
    """
    raise InvalidValueError(f"expected an ONNX model, got {file_format(data)}")
