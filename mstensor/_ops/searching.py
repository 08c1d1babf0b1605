"""Finds positions by value."""

import numpy as np

from mstensor._base.dtypes import KINDS, Array, bool_, int32, int64, uint64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote_as_numpy
from mstensor._ir.node import Node, reshape
from mstensor._ir.op import Primitive, zero_gradient
from mstensor._ops.counting import iota, position_type
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.scans import CUMULATIVE_SUM, cumulative
from mstensor._ops.term import Term


def _occurrences(_: None, out: Array, counts: Array) -> None:
    np.copyto(out, np.flatnonzero(counts) if counts.dtype == bool else np.arange(counts.size).repeat(counts))


# Inputs: a sorted vector, and values of its type. Params: the side. The result is of the device's `position_type`.
SEARCH = Primitive(
    "searchsorted", lambda side, out, x, values: np.copyto(out, x.searchsorted(values, side), "unsafe"), zero_gradient
)
OCCURRENCES = Primitive("occurrences", _occurrences, zero_gradient)


def search(x: Node, values: Node, side: str) -> Node:
    """Where each value would go into the sorted vector `x`."""
    device, dtype = common_device("searchsorted", [x, values]), promote_as_numpy([x.dtype, values.dtype])
    if len(x.shape) != 1:
        raise InvalidValueError(f"searchsorted expected a vector to search, got {describe([x])}")
    if side not in ("left", "right"):
        raise InvalidValueError(f"searchsorted expected the side 'left' or 'right', got {side!r}")
    if KINDS[dtype] == "c":
        raise InvalidTypeError(f"searchsorted expected real numbers, got {describe([x, values])}")
    if not x.size:
        return filled(0, values.shape, position_type(device), device)
    if {KINDS[x.dtype], KINDS[values.dtype]} == {"i", "u"} and KINDS[dtype] == "f":
        # No type holds both uint64 and signed integers. A value that the vector's type lacks lies beyond an end.
        wide, beyond = (uint64, Term(values).less(0)) if x.dtype is uint64 else (int64, Term(values).greater(2**63 - 1))
        found = search(convert(x, wide), convert(values, wide), side)
        return beyond.where(0 if wide is uint64 else x.size, Term(found)).node
    inputs = convert(x, dtype), convert(values, dtype)
    return Node(SEARCH, inputs, values.shape, position_type(device), device).with_params(side)


def occurrences(counts: Node, total: int) -> Node:
    """Each flat position, as often as its count says. The counts, which may be bools, add up to `total`."""
    counts = reshape(counts, (counts.size,))
    if counts.device.kind == "cpu":
        return Node(
            OCCURRENCES, (convert(counts, bool_ if counts.dtype is bool_ else int64),), (total,), int64, counts.device
        )
    # Here every result finds its own source, so that all can work at once.
    return search(cumulative(CUMULATIVE_SUM, counts, 0, int32), iota(total, int32, counts.device), "right")
