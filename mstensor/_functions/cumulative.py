"""Running sums and products. `axis` may be left out for a vector, and `include_initial` puts a 0 or a 1 first."""

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import DTypeLike, as_dtype
from mstensor._ir.node import Node
from mstensor._ir.op import Primitive
from mstensor._ops import scans
from mstensor._tensor.tensor import Tensor, checked_tensor


def cumulative_sum(
    x: Tensor, /, axis: int | None = None, *, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    """Add up the elements so far along an axis. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return _scan(scans.CUMULATIVE_SUM, x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor, /, axis: int | None = None, *, dtype: DTypeLike | None = None, include_initial: bool = False
) -> Tensor:
    """Multiply the elements so far along an axis. Integers and bools give 64 bits unless `dtype` says otherwise."""
    return _scan(scans.CUMULATIVE_PROD, x, axis, dtype, include_initial)


def _scan(op: Primitive, x: Tensor, axis: int | None, dtype: DTypeLike | None, include_initial: bool) -> Tensor:
    return checked_tensor(x)._result(_build, op, axis, None if dtype is None else as_dtype(dtype), include_initial)


def _build(x: Node, op: Primitive, axis: int | None, dtype: DataType | None, include_initial: bool) -> Node:
    return scans.cumulative(op, x, axis, dtype, include_initial)
