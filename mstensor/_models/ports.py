"""A model's inputs and outputs: what it declares of them, and which of a caller's values goes where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import InvalidTypeError, InvalidValueError, OutOfMemoryError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization
from mstensor._base.shapes import Shape, checked_shape
from mstensor._ir.device import Device
from mstensor._ir.node import leaf
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import replace_with_array

Dims = tuple[int | str | None, ...]  # A dynamic dimension has a name, or none.


@dataclass(frozen=True, slots=True)
class Port:
    """An input or an output, as a model declares it."""

    name: str
    onnx_name: str
    dtype: DataType
    dims: Dims
    format: Format | None = None  # ONNX does not say.
    quantization: Quantization | None = None

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(dim if isinstance(dim, int) else None for dim in self.dims)

    def shape_for(self, lengths: Mapping[Any, int]) -> Shape:
        """The shape in which each dynamic dimension has the length given for its name, or else 1."""
        return tuple(dim if isinstance(dim, int) else lengths.get(dim, 1) for dim in self.dims)

    def admits(self, shape: Shape) -> bool:
        # ONNX Runtime reports an unknown rank as no dimensions, so it alone can judge those.
        return not self.dims or (
            len(shape) == len(self.dims)
            and all(dim in (None, length) for dim, length in zip(self.shape, shape, strict=True))
        )

    def check_shape(self, shape: Shape) -> None:
        if not self.admits(shape):
            raise InvalidValueError(f"expected the shape {self.dims} for the input {self.name!r}, got {shape}")

    def check_type(self, array: Array) -> None:
        if array.dtype != NUMPY_TYPES[self.dtype]:
            raise InvalidTypeError(f"expected {self.dtype} for the input {self.name!r}, got {array.dtype}")

    def tensor(self, array: Array, device: Device) -> Tensor:
        """A new tensor that takes over an array, which stays on the host until a kernel needs it."""
        return self.label(Tensor(leaf(device.defer(array), array.shape, self.dtype, device)))

    def zeros(self, device: Device) -> Tensor:
        shape = checked_shape(self.shape_for({}), self.dtype)
        device.check_size(shape, self.dtype)
        try:
            tensor = self.tensor(np.zeros(shape, NUMPY_TYPES[self.dtype]), device)
        except MemoryError:
            raise OutOfMemoryError(f"expected room on the host for {self.name!r}, got none for {shape}") from None
        tensor._made_as_zeros = True
        return tensor

    def label(self, tensor: Tensor) -> Tensor:
        tensor._labelled(self.name, self.format if tensor.ndim == 4 else None)
        tensor._quantization = self.quantization
        return tensor

    def store(self, array: Array, tensor: Tensor) -> None:
        """Make an array that nothing else holds the value of a tensor of this port's type, in the array's shape."""
        node = tensor._node or tensor._value()
        if node.spec.shape != array.shape:
            tensor.set_shape(array.shape)
            node = tensor._value()
        replace_with_array(tensor, array, node.spec.device.defer)


def position(ports: Sequence[Port], name: object, kind: str) -> int:
    """Where the port with this name stands."""
    names = [port.name for port in ports]
    if name not in names:
        raise InvalidValueError(f"expected one of the {kind} {names}, got {name!r}")
    return names.index(name)


def check_count(ports: Sequence[Port], values: Sequence[Any], kind: str) -> None:
    if len(values) != len(ports):
        raise InvalidValueError(f"expected {len(ports)} {kind}, {[port.name for port in ports]}, got {len(values)}")


def in_order(ports: Sequence[Port], inputs: Any) -> Sequence[Any]:
    """A value for each port, from one value, a list or a mapping. A tensor with an input's name goes to that input."""
    names = [port.name for port in ports]
    if not isinstance(inputs, list | tuple) and isinstance(inputs, Mapping):
        if set(inputs) != set(names):
            raise InvalidValueError(f"expected the inputs {names}, got {list(inputs)}")
        return [inputs[name] for name in names]
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    check_count(ports, values, "inputs")
    given = [value.name if isinstance(value, Tensor) else "" for value in values]
    # A tensor may serve a second input too, so a name is astray only if its own input has another.
    if not any(name in given and name != found for name, found in zip(names, given, strict=True)):
        return values
    if len(set(given)) < len(given) or set(given) != set(names):
        raise InvalidValueError(
            f"expected tensors in the order of the inputs {names}, or each with its input's name, got {given}"
        )
    return [values[given.index(name)] for name in names]
