"""What the translator gives back."""

from dataclasses import dataclass, field

from mstensor._base.data_type import DataType
from mstensor._base.layout import Format
from mstensor._base.records import Quantization


@dataclass(frozen=True)
class LitePort:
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
    inputs: tuple[LitePort, ...]
    outputs: tuple[LitePort, ...]
    metadata: dict[str, str]  # The ONNX model holds it too.
    ops: dict[str, int]  # How often each of the file's own ops occurs.
    parameters: tuple[str, ...] = ()  # If it is trainable, the initialisers that are the file's learned weights.
    values: tuple[tuple[str, str], ...] = ()  # The op and the name of each value that can be chosen as an output.
