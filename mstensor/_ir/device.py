"""What a back end must offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from weakref import WeakValueDictionary

    from mstensor._base.data_type import DataType
    from mstensor._base.dtypes import Array
    from mstensor._base.shapes import Shape
    from mstensor._ir.node import Node
    from mstensor._ops.table import Elementwise


class Step(NamedTuple):
    """One op of a fused run. `args` count through the run's inputs and then through its earlier steps."""

    op: Elementwise
    dtype: DataType
    args: tuple[int, ...]


# The last step is the result. A program holds no sizes and no scalar values, so it can key a cache.
Program = tuple[Step, ...]


class Device(ABC):
    """Holds values and runs kernels on them. Every kernel writes fresh memory and returns it.

    Kernels take the node to compute and its inputs with their values. No kernel is asked for an empty result.
    """

    kind: str
    # The most tensors that one fused run may read.
    max_inputs: int
    # Whether a fused run should repeat an op on a broadcast operand rather than store its small result first.
    fuses_broadcasts: bool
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
    def host(self, node: Node) -> Array:
        """A value as a contiguous host array that the caller must not change."""

    @abstractmethod
    def download(self, node: Node, out: Array) -> None:
        """Copy a value into a host array of its shape and type."""

    @abstractmethod
    def duplicate(self, node: Node) -> Any:
        """A copy of a value."""

    def reshape(self, data: Any, shape: Shape) -> Any:
        """The same memory under another shape."""
        return data

    @abstractmethod
    def elementwise(self, program: Program, node: Node, inputs: Sequence[Node]) -> Any:
        """Run a fused program over broadcast inputs."""

    @abstractmethod
    def run(self, node: Node, inputs: Sequence[Node]) -> Any:
        """Run a reduction or one of the ops in `structure`."""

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
