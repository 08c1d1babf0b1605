"""What Java asks of a tensor beyond the metadata that it remembers, and the counters."""

from dataclasses import asdict

from mstensor._base import stats
from mstensor._base.dtypes import Array, as_dtype, int64
from mstensor._tensor.conversion import as_array
from mstensor._tensor.protocols import real_item
from mstensor._tensor.tensor import Tensor
from mstensor.java._wire import check_array_length

text, as_bool = Tensor.__str__, Tensor.__bool__


def as_float(tensor: Tensor) -> float:
    """As `item`, a constant inside a gradient: Java never converts a tensor without being asked."""
    return float(real_item(tensor))


def flag(tensor: Tensor, name: str) -> bool:
    """One of a live tensor's bool properties."""
    tensor._value()
    return bool(getattr(tensor, name))


def set_requires_grad(tensor: Tensor, value: bool) -> None:
    """Freeze or thaw a parameter."""
    tensor._value()
    tensor.requires_grad = value


def as_long(tensor: Tensor) -> int:
    """The one element, if a Java long holds its meaning."""
    return int(as_array(tensor.item(), int64))


def widened(tensor: Tensor, code: int) -> Array:
    """The elements in another type, converted as `mstensor.tensor` converts."""
    check_array_length(tensor.size)
    return as_array(tensor._host(), as_dtype(code))


def quant_params(tensor: Tensor) -> list[tuple[int, int, float]]:
    """Each parameter's fields."""
    return [(each.num_bits, each.zero_point, each.scale) for each in tensor.describe().quant_params]


def quant_axis(tensor: Tensor) -> int | None:
    """The axis that the parameters lie along."""
    return tensor.describe().quant_axis


def counters() -> dict[str, int]:
    """The fields of `mstensor.stats()`."""
    return asdict(stats.stats())
