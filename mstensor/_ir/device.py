"""What a back end must offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable
from typing import Any, NamedTuple, Protocol
from weakref import WeakValueDictionary

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array
from mstensor._base.limits import MemoryCounter
from mstensor._base.shapes import Shape
from mstensor._ir.batch import Batch, Share
from mstensor._ir.op import Op
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel, Task


class Packing(NamedTuple):
    """How a device wants weights packed."""

    width: Callable[[int, DataType], int]  # Of a panel, for so many columns and for sums of a type.
    has_byte_dots: bool  # Whether it multiplies bytes in fours.


class Fusing(NamedTuple):
    """How much a device takes in one task."""

    tensors: int  # The most that it reads and writes together.
    writes: int
    # Whether to repeat an op on a broadcast operand rather than store its small result first.
    broadcasts: bool
    longest_row: int  # Of a rowwise loop.
    windowed: Container[Op]  # The primitives that read operands through any window. Others get them whole.
    epilogues: Container[Op]  # The primitives that take one.
    backward: Container[Op] = ()  # Those that gradients use on it, in the place of several ops.
    prologues: Container[Op] = ()  # Those that compute the operands which only they read.
    narrow: Container[Op] = ()  # Those that widen a second and third operand of float16 or bytes as they read them.
    # Those that read operands in quads, can widen both so, and multiply bytes in fours.
    tiled: Container[Op] = ()
    coalesces: bool = False  # Whether those are as quick when an operand's quads lie across its sums.
    packing: Callable[[], Packing | None] = lambda: None  # If it has kernels for the ops of `_ops/packed.py`.


class DeviceValue(Protocol):
    """A value in a device's memory."""

    spec: Spec
    data: Any


class Device(ABC):
    """Holds values and runs kernels on them."""

    kind: str
    fusing: Fusing
    tally: MemoryCounter
    loops_in_place = False  # Whether it makes use of `Loop.donated`.
    defers_faults = False  # Whether a bad index in a compiled function is raised only when its result is read.
    # A device that can be closed knows its tensors, by `id`.
    tensors: WeakValueDictionary[int, Any] | None = None

    @abstractmethod
    def empty(self, shape: Shape, dtype: DataType) -> Any:
        """Uninitialised memory."""

    def check_size(self, shape: Shape, dtype: DataType) -> None:  # noqa: B027
        """Refuse a value that the device could never hold. Call it before building one on the host."""

    @abstractmethod
    def adopt(self, array: Array) -> Any:
        """The value of a contiguous host array that nobody will change. The device may keep the array itself."""

    def defer(self, array: Array) -> Any:
        """`adopt` for a value that may never be computed with here: it leaves the host only if a kernel needs it."""
        return self.adopt(array)

    def is_deferred(self, data: Any) -> bool:
        """Whether `data` came from `defer`. A value that is written over it should then be deferred too."""
        return False

    @abstractmethod
    def upload(self, array: Array) -> Any:
        """A copy of a host array in native byte order, with any strides."""

    @abstractmethod
    def host(self, value: DeviceValue) -> Array:
        """A value as a contiguous host array that the caller must not change."""

    @abstractmethod
    def download(self, value: DeviceValue, out: Array) -> None:
        """Copy a value into a host array of its shape and type."""

    @abstractmethod
    def duplicate(self, value: DeviceValue) -> Any:
        """A copy of a value."""

    def raise_faults(self, data: Iterable[Any]) -> None:  # noqa: B027
        """Raise what a kernel found wrong in the making of these values, if the device `defers_faults`."""

    def stretch(self, data: Any, start: int, spec: Spec) -> Any:
        """The elements from `start` on as a value of `spec` in the same memory, or None if that takes a copy."""
        return None

    def reshape(self, data: Any, shape: Shape) -> Any:
        """The same memory under another shape."""
        return data

    @abstractmethod
    def prepare(self, task: Task) -> Kernel:
        """Do all that depends only on specs. Any thread may call the kernel at any time. No result is empty."""

    def share_of_batch(self, kernel: Kernel) -> Share | None:
        """What one of its kernels takes of a batch, or None if it must run alone."""
        return None

    def batched(self, batch: Batch) -> Kernel:
        """One kernel for several that have a share."""
        return batch.one_by_one

    def synchronize(self) -> None:  # noqa: B027
        """Wait for all the work so far."""

    def __eq__(self, other: object) -> bool:
        """A device equals what names it: itself, its kind, and the context that owns it."""
        return other == self.kind if isinstance(other, str) else getattr(other, "_gpu", other) is self

    def __hash__(self) -> int:
        return hash(self.kind)

    def __deepcopy__(self, memo: object = None) -> Device:
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return self.kind
