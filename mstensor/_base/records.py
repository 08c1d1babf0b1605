"""NNRt's records: how a tensor is quantised, and where another process finds it."""

from dataclasses import dataclass
from typing import NamedTuple

from mstensor._base.data_type import DataType
from mstensor._base.layout import Format


@dataclass(frozen=True)
class QuantParam:
    """How integers stand for real numbers: `real = (quantised - zero_point) * scale`."""

    num_bits: int
    zero_point: int
    scale: float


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
