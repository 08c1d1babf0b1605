"""A model's inputs and outputs: what it declares of them, and which of a caller's values goes where."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, Array
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError, OutOfMemoryError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization
from mstensor._base.shapes import Shape, ShapeLike, checked_shape
from mstensor._ir.device import Device
from mstensor._ir.node import leaf
from mstensor._tensor.conversion import as_array
from mstensor._tensor.tensor import Tensor
from mstensor._tensor.writes import replace, replace_with_array

Dims = tuple[int | str | None, ...]  # A dynamic dimension has a name, or none.


class BadIndexError(InvalidValueError, InvalidIndexError):
    """An input leads to an index outside its axis. It is the same error on every back end."""


@dataclass(frozen=True, slots=True)
class Port:
    """An input or an output, as a model declares it."""

    name: str
    onnx_name: str
    dtype: DataType
    dims: Dims
    format: Format | None = None  # ONNX does not say.
    quantization: Quantization | None = None
    node: str = ""  # The name of the node that gives an output.
    is_text: bool = False  # Then lists of strings go through it, and `dtype` means nothing.
    role: str = "input"  # What an error calls it.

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
            and all(dim == length or not isinstance(dim, int) for dim, length in zip(self.dims, shape, strict=True))
        )

    def check_shape(self, shape: Shape) -> None:
        if not self.admits(shape):
            raise InvalidValueError(f"expected the shape {self.dims} for the {self.role} {self.name!r}, got {shape}")

    def check(self, value: Tensor | Array) -> None:
        """Refuse a value of another type or shape than this input's."""
        dtype = NUMPY_TYPES[value.dtype] if isinstance(value, Tensor) else value.dtype
        if not self.is_text and dtype != NUMPY_TYPES[self.dtype]:
            raise InvalidTypeError(f"expected {self.dtype} for the {self.role} {self.name!r}, got {dtype}")
        self.check_shape(value.shape)
        self._check_codes(value)

    def _check_codes(self, value: Any) -> None:
        """Plain integers are taken as this input's codes, but those of another scale would mean other values."""
        if self.quantization is not None and isinstance(value, Tensor):
            (own,) = self.quantization.params
            for each in value.quant_params:
                if each.zero_point != own.zero_point or not math.isclose(each.scale, own.scale, rel_tol=1e-6):
                    raise InvalidValueError(
                        f"expected {own} for the input {self.name!r}, got {each}: use the input's quant_params"
                    )

    def array(self, value: Any) -> Array:
        """A caller's value on the host."""
        if self.quantization is not None:
            self._check_codes(value)
        if not self.is_text:
            return value._host() if isinstance(value, Tensor) else as_array(value)
        texts = np.array(None if isinstance(value, Tensor) else value, object)
        if not all(isinstance(each, str) for each in texts.flat):
            raise InvalidTypeError(f"expected strings, in lists of equal lengths, for the input {self.name!r}")
        return texts

    def result(self, value: Tensor | Array, device: Device) -> Any:
        """What a caller gets for an output. An array stays on the host until a kernel needs it."""
        if isinstance(value, Tensor):
            return self.label(value if value.device is device else value.to(device))
        if self.is_text:
            return value.tolist()
        return self.label(Tensor(leaf(device.defer(value), value.shape, self.dtype, device)))

    def zeros(self, device: Device) -> Tensor:
        shape = checked_shape(self.shape_for({}), self.dtype)
        device.check_size(shape, self.dtype)
        try:
            tensor: Tensor = self.result(np.zeros(shape, NUMPY_TYPES[self.dtype]), device)
        except MemoryError:
            raise OutOfMemoryError(f"expected room on the host for {self.name!r}, got none for {shape}") from None
        tensor._made_as_zeros = True
        return tensor

    def label(self, tensor: Tensor) -> Tensor:
        tensor._labelled(self.name, self.format if self.format is not None and tensor.ndim == 4 else None)
        tensor._quantization = self.quantization
        return tensor

    def store(self, value: Tensor | Array, tensor: Tensor) -> None:
        """Make a result that nothing else holds the value of a tensor of this port's type, in the result's shape."""
        spec = (tensor._node or tensor._value()).spec
        if spec.shape != value.shape:
            tensor.set_shape(value.shape)
        if isinstance(value, Tensor):
            replace(tensor, (value if value.device is tensor.device else value.to(tensor.device))._kept())
        else:
            replace_with_array(tensor, value, spec.device.defer)


class Ports(NamedTuple):
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    optional: Sequence[Port] = ()  # The inputs that have a default value.

    def shapes_by_name(self, shapes: Mapping[str, ShapeLike]) -> list[Shape]:
        """A shape for each input: the given one, or else the declared one with 1 for a dynamic dimension."""
        if not isinstance(shapes, Mapping):
            raise InvalidTypeError(f"expected shapes by the inputs' names, got {type(shapes).__name__}")
        found = [port.shape_for({}) for port in self.inputs]
        for name, shape in shapes.items():
            at = position(self.inputs, name, "inputs")
            found[at] = checked_shape(shape, self.inputs[at].dtype)
        return found

    def bound(self, inputs: Any) -> tuple[Sequence[Port], Sequence[Any]]:
        """The ports that a caller's inputs are for, and a value for each, from one value, a list or a mapping."""
        ports = self.inputs
        if not isinstance(inputs, list | tuple):
            if not isinstance(inputs, Mapping):
                return ports, _in_order(ports, [inputs])
            given = [*ports, *(port for port in self.optional if port.name in inputs)]
            if set(inputs) != {port.name for port in given}:
                others = f", and perhaps {[port.name for port in self.optional][:8]}" if self.optional else ""
                raise InvalidValueError(
                    f"expected the inputs {[port.name for port in ports]}{others}, got {list(inputs)}"
                )
            return given, [inputs[port.name] for port in given]
        if len(ports) == 1 and ports[0].is_text and (len(inputs) != 1 or np.ndim(inputs[0]) < len(ports[0].dims)):
            return ports, [inputs]  # The list is the strings themselves.
        return ports, _in_order(ports, inputs)


def position(ports: Sequence[Port], name: object, kind: str) -> int:
    """Where the port with this name stands."""
    names = [port.name for port in ports]
    if name not in names:
        raise InvalidValueError(f"expected one of the {kind} {names}, got {name!r}")
    return names.index(name)


def check_count(ports: Sequence[Port], values: Sequence[Any], kind: str) -> None:
    if len(values) != len(ports):
        raise InvalidValueError(f"expected {len(ports)} {kind}, {[port.name for port in ports]}, got {len(values)}")


def _in_order(ports: Sequence[Port], values: Sequence[Any]) -> Sequence[Any]:
    """A tensor with an input's name goes to that input."""
    names = [port.name for port in ports]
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
