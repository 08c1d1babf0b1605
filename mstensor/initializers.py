"""Rules that give a new tensor its values, for `mstensor.initialize`."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from numbers import Real
from typing import Any

from mstensor._backends.devices import DeviceLike, resolve_device
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import DTypeLike, as_dtype, float32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.shapes import Shape, ShapeLike, checked_shape
from mstensor._functions.creation import tensor
from mstensor._functions.makers import ones, zeros
from mstensor._functions.sampling import checked_spread, random_normal, truncated_normal, uniform
from mstensor._io.files import load
from mstensor._io.paths import PathLike
from mstensor._tensor.tensor import Tensor

__all__ = [
    "BaseInitializer",
    "InitType",
    "RandomNormalInitializer",
    "ReadFileInitializer",
    "TruncatedNormalInitializer",
    "UniformInitializer",
    "XavierUniformInitializer",
    "initialize",
]


class BaseInitializer(ABC):
    """A rule for a new tensor's values. To add your own, override `make`."""

    @abstractmethod
    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        """A tensor of `shape` and `dtype`. The options are `seed`, `seed2` and `device`, as `initialize` got them."""


@dataclass(frozen=True)
class RandomNormalInitializer(BaseInitializer):
    """Normal values with mean 0 and standard deviation `sigma`."""

    sigma: float = 0.01

    def __post_init__(self) -> None:
        checked_spread("sigma", self.sigma)

    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        return random_normal(shape, self.sigma, dtype, **options)


@dataclass(frozen=True)
class TruncatedNormalInitializer(BaseInitializer):
    """Normal values with mean 0 that lie from `left` to `right`. The bounds are absolute, not counted in sigmas."""

    sigma: float = 0.01
    left: float = -2.0
    right: float = 2.0

    def __post_init__(self) -> None:
        sigma = checked_spread("sigma", self.sigma)
        if not (isinstance(self.left, Real) and isinstance(self.right, Real)):
            raise InvalidTypeError(f"expected numbers as left and right, got {self.left!r} and {self.right!r}")
        if not (sigma > 0 and float(self.left) / sigma < float(self.right) / sigma):
            raise InvalidValueError(f"expected sigma above 0 and left below right, got {self}")

    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        return truncated_normal(shape, float(self.sigma), (float(self.left), float(self.right)), dtype, **options)


@dataclass(frozen=True)
class UniformInitializer(BaseInitializer):
    """Values spread evenly from `-range` to `range`."""

    range: float = 0.07

    def __post_init__(self) -> None:
        checked_spread("range", self.range)

    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        return uniform(shape, self.range, dtype, **options)


@dataclass(frozen=True)
class XavierUniformInitializer(BaseInitializer):
    """Values spread evenly within `gain * sqrt(6 / (fan_in + fan_out))`, for weights of shape `(out, in, ...)`."""

    gain: float = 1.0

    def __post_init__(self) -> None:
        checked_spread("gain", self.gain)

    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        if len(shape) < 2:
            raise InvalidValueError(f"expected 2 or more dimensions for Xavier's fan-in and fan-out, got shape {shape}")
        fans = (shape[0] + shape[1]) * math.prod(shape[2:])
        return uniform(shape, self.gain * math.sqrt(6 / max(fans, 1)), dtype, **options)


@dataclass(frozen=True)
class ReadFileInitializer(BaseInitializer):
    """The first array of an npy file. It has the tensor's shape or is flat, and is converted as `tensor` converts."""

    from_file: PathLike = ""

    def make(self, shape: Shape, dtype: DataType, **options: Any) -> Tensor:
        with load(self.from_file, device="cpu") as stored:
            if stored.shape not in (shape, (math.prod(shape),)):
                raise InvalidValueError(f"expected shape {shape} in {self.from_file}, got {stored.shape}")
            return tensor(stored._host(), dtype, shape=shape, device=options.get("device"))


class InitType(IntEnum):
    """Zeros, ones, or one of the random initializers with its defaults."""

    ZERO = 0
    ONE = 1
    NORMAL = 2
    TRUNCNORM = 3
    UNIFORM = 4
    XAVIERUNIFORM = 5


_CONSTANT = {InitType.ZERO: zeros, InitType.ONE: ones}
_RANDOM = {
    InitType.NORMAL: RandomNormalInitializer(),
    InitType.TRUNCNORM: TruncatedNormalInitializer(),
    InitType.UNIFORM: UniformInitializer(),
    InitType.XAVIERUNIFORM: XavierUniformInitializer(),
}


def initialize(
    shape: ShapeLike,
    initializer: BaseInitializer | InitType = InitType.NORMAL,
    dtype: DTypeLike | None = float32,
    *,
    seed: int | None = None,
    seed2: int | None = None,
    device: DeviceLike = None,
) -> Tensor:
    """A tensor with the values that an initializer or an `InitType` gives. Seeds work as in `random_normal`."""
    stored = as_dtype(dtype)
    dims = checked_shape(shape, stored)
    if isinstance(initializer, InitType):
        if initializer in _CONSTANT:
            return _CONSTANT[initializer](dims, stored, device=device)
        initializer = _RANDOM[initializer]
    if not isinstance(initializer, BaseInitializer):
        raise InvalidTypeError(f"expected an InitType or an instance of BaseInitializer, got {initializer!r}")
    resolve_device(device).check_size(dims, stored)
    return initializer.make(dims, stored, seed=seed, seed2=seed2, device=device)
