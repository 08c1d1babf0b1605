"""NNRt's records: how a tensor is quantised, and where another process finds it."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

from mstensor._base.data_type import DataType
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format

_LARGEST_FLOAT32 = (2 - 2.0**-23) * 2.0**127


def quantized_range(num_bits: int) -> tuple[int, int]:
    """The lowest and highest signed integer of `num_bits`, which must be from 2 to 16."""
    if not isinstance(num_bits, Integral):
        raise InvalidTypeError(f"expected an integer as num_bits, got {num_bits!r}")
    if not 2 <= int(num_bits) <= 16:
        raise InvalidValueError(f"expected num_bits from 2 to 16, got {num_bits}")
    half = 1 << int(num_bits) - 1
    return -half, half - 1


@dataclass(frozen=True)
class QuantParam:
    """How integers stand for real numbers: `real = (quantised - zero_point) * scale`."""

    num_bits: int
    zero_point: int
    scale: float

    def __post_init__(self) -> None:
        lowest, highest = quantized_range(self.num_bits)
        if not (isinstance(self.zero_point, Integral) and isinstance(self.scale, Real)):
            raise InvalidTypeError(f"expected an integer zero_point and a real scale, got {self}")
        # NumPy's scalars would bring their own arithmetic, and end up in pickles.
        vars(self).update(num_bits=int(self.num_bits), zero_point=int(self.zero_point), scale=float(self.scale))
        if not lowest <= self.zero_point <= highest:
            raise InvalidValueError(f"expected a signed zero_point from {lowest} to {highest}, got {self}")
        if not 0 <= self.scale <= _LARGEST_FLOAT32:
            raise InvalidValueError(f"expected a scale of 0 or more that fits float32, got {self}")


class Quantization(NamedTuple):
    """One parameter for a whole tensor (`axis` is None), or one for each index along `axis`."""

    params: tuple[QuantParam, ...]
    axis: int | None


@dataclass(frozen=True)
class SharedBuffer:
    """`data_size` bytes at `offset` in the region of `buffer_size` bytes behind `fd`. The default means not shared."""

    fd: int = -1
    buffer_size: int = 0
    offset: int = 0
    data_size: int = 0


@dataclass(frozen=True)
class TensorDescriptor:
    """All that there is to know about a tensor but its values."""

    name: str
    data_type: DataType
    dims: tuple[int, ...]
    format: Format
    data: SharedBuffer
    quant_params: tuple[QuantParam, ...] = ()
    quant_axis: int | None = None
