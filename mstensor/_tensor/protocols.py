"""Python's protocols: NumPy, DLPack, sequences, numbers, copying and text."""

import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, Self

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import KINDS, Array
from mstensor._base.errors import ExportError, FreedError, InvalidTypeError, InvalidValueError, MSTensorError
from mstensor._base.trees import map_leaves
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, alias
from mstensor._tensor.exports import export_array
from mstensor._tensor.operands import Operand, refuse_lost_gradient
from mstensor._tensor.operators import Operators
from mstensor._tensor.text import format_node

API_VERSIONS = "2021.12", "2022.12", "2023.12", "2024.12"
_DLPACK_HOST = 1, 0
_ARRAY = np.empty(0)
_NEED_NO_VALUE = np.shape, np.ndim, np.size
_WRITERS = np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask


class Protocols(Operators):
    """What lets a tensor stand in for Python's own objects."""

    def item(self) -> Any:
        """The one element, as a Python bool, int, float or complex."""
        if self.size != 1:
            raise InvalidValueError(f"expected a tensor of 1 element, got {self.size} of shape {self.shape}")
        return self._host().item()

    def tolist(self) -> Any:
        """The value as nested lists of Python scalars."""
        return self._host().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        refuse_lost_gradient(self, "a conversion to float", "mstensor's op")
        return float(self._real_item())

    def __complex__(self) -> complex:
        refuse_lost_gradient(self, "a conversion to complex", "mstensor's op")
        return complex(self.item())

    def __int__(self) -> int:
        return int(self._real_item())

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._real_item(), ndigits)

    def __divmod__(self, other: Operand) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self

    def _real_item(self) -> Any:
        if KINDS[self.dtype] == "c":
            raise InvalidTypeError(f"expected a real number, got {self.dtype}: take real or abs first")
        return self.item()

    def __index__(self) -> int:
        if KINDS[self.dtype] not in "iu" or self.ndim:
            raise InvalidTypeError(f"expected an integer of shape () as an index, got {self.dtype} of {self.shape}")
        return int(self.item())

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise InvalidTypeError("expected a tensor of 1 or more dimensions to have a length, got shape ()")
        return shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        refuse_lost_gradient(self, "a conversion to an array", "mstensor's op")
        return self._as_array(dtype, copy)

    def _as_array(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.device is CPU:
            if copy:
                return np.array(self._host(), dtype)
            return np.array(export_array(self), dtype, copy=copy)
        if copy is False:
            raise InvalidValueError(f"expected a cpu tensor for an array without a copy, got one on {self.device}")
        return np.asarray(self._host(), dtype)

    def __array_function__(self, function: Any, types: Iterable[type], args: Any, kwargs: Any) -> Any:
        """NumPy's other functions see arrays, so they never take our methods for an array's."""
        if not all(issubclass(each, Protocols | np.ndarray) for each in types):
            return NotImplemented
        _refuse_lost_write(function, args, kwargs)
        tensors: list[Protocols] = []

        def unwrapped(item: object) -> object:
            if not isinstance(item, Protocols) or function in _NEED_NO_VALUE:
                return item
            tensors.append(item)
            return item._as_array()

        result = _ARRAY.__array_function__(function, (np.ndarray,), *map_leaves(unwrapped, (args, kwargs)))
        _check_numpy_result(result, tensors)
        return result

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise InvalidValueError(f"expected one of the standard's versions {API_VERSIONS}, got {api_version!r}")
        return sys.modules["mstensor"]

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
        **options: Any,  # Those of later versions, which NumPy may know.
    ) -> Any:
        if copy is False and self.device is not CPU:
            raise ExportError(f"expected a cpu tensor for DLPack without a copy, got one on {self.device}")
        options.update(stream=stream, max_version=max_version, dl_device=dl_device)
        try:
            return self.__array__(copy=copy).__dlpack__(**options)
        except BufferError as error:
            raise ExportError(f"expected a DLPack request that host memory can meet, got: {error}") from None

    def __dlpack_device__(self) -> tuple[int, int]:
        # No other library can take a wgpu buffer, so a gpu tensor offers a copy on the host.
        return _DLPACK_HOST

    def __copy__(self) -> Self:
        return self._sharing(self._kept())._labelled_like(self)

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    @classmethod
    def _sharing(cls, node: Node) -> Self:
        """An independent tensor with a kept node's value. It needs no copy, as values do not change."""
        if node.data is not None:
            return cls(node.holding(node.data))
        return cls(alias(node))

    def __sizeof__(self) -> int:
        # Dask decides by this what to move and what to spill. As in NumPy, a view's elements count for its owner.
        node = self._node
        return object.__sizeof__(self) + (0 if node is None or node.data is None else node.nbytes)

    def __repr__(self) -> str:
        try:
            with self._shared_lock():
                return "Tensor(<none>)" if self._is_none else format_node(self._shown())
        except FreedError:
            return "Tensor(<freed>)"
        except MSTensorError as error:
            return f"Tensor(<unreadable: {error}>)"

    def _shown(self) -> Node:
        node = self._value()
        return self._concrete() if self._is_slice and self.is_concrete and mode.capture is None else node

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)


def _check_numpy_result(result: object, sources: object) -> None:
    """Raise if NumPy has computed real numbers from a tensor that is being differentiated."""
    parts = result if isinstance(result, tuple | list) else [result]
    if mode.recording and any(isinstance(each, np.ndarray | np.generic) and each.dtype.kind in "fc" for each in parts):
        refuse_lost_gradient(sources, "a NumPy call", "mstensor's op")


def _refuse_lost_write(function: Any, args: Any, kwargs: Any) -> None:
    """NumPy would write to the copy that it gets of a `gpu` tensor."""
    target = args[0] if args and function in _WRITERS else kwargs.get("out")
    if isinstance(target, Protocols) and target.device is not CPU:
        raise InvalidValueError(
            f"expected a cpu tensor for NumPy's {function.__name__} to write to, got one on {target.device}: "
            "assign with x[key] = values"
        )
