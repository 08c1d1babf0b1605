"""All that a kernel may know of a value before it runs."""

from math import prod
from typing import Any

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._base.shapes import Shape

_MOST_SPECS = 16384


class Spec:
    """A shape, a type and a device. Get one from `spec_of`.

    Specs are interned and compare by identity, which makes them quick keys. The table is bounded, so two equal ones may
    exist: that costs a cache a miss, and nothing else may depend on it.
    """

    __slots__ = ("device", "dtype", "is_scalar", "nbytes", "shape", "size")

    def __init__(self, shape: Shape, dtype: DataType, device: Any, is_scalar: bool) -> None:
        self.shape = shape
        self.dtype = dtype
        self.device = device
        # A number that reaches its kernel as a 0-d host array, whatever the device. Only loops read one.
        self.is_scalar = is_scalar
        self.size: int = prod(shape)
        self.nbytes = self.size * WIDTHS[dtype]

    def __repr__(self) -> str:
        return f"{self.dtype} scalar" if self.is_scalar else f"{self.dtype}{list(self.shape)}"


_specs: Cache[tuple[Shape, DataType, int, bool], Spec] = shared_cache(_MOST_SPECS)


def spec_of(shape: Shape, dtype: DataType, device: object, is_scalar: bool = False) -> Spec:
    """The one spec with these fields."""
    key = shape, dtype, id(device), is_scalar
    return _specs.get(key) or _specs.put(key, Spec(shape, dtype, device, is_scalar))
