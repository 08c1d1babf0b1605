"""What can be asked of a tensor without reading it."""

from typing import Self

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.records import Quantization, QuantParam, SharedBuffer, TensorDescriptor
from mstensor._base.shapes import Shape
from mstensor._ir.device import Device
from mstensor._ir.node import unreshaped
from mstensor._tensor import codes
from mstensor._tensor.storage import Storage


class Labels(Storage):
    """A tensor's metadata."""

    _layout: Format | None = None  # None is the default: NCHW for four dimensions.
    _quantization: Quantization | None = None
    _generic_code: int | None = None  # The code that the tensor was created with, which Java reports.
    _is_none = False
    _is_parameter = False
    _requires_grad: bool | None = None  # None unless it was set, so that only False freezes.

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._value().shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._value().shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._value().size

    @property
    def nbytes(self) -> int:
        """The size of the elements in bytes."""
        return self._value().nbytes

    @property
    def dtype(self) -> DataType:
        """The type of the elements."""
        return self._value().dtype

    @property
    def device(self) -> Device:
        """Where the value lives. Its `str` starts with `cpu` or `gpu`, and it can be passed as `device=`."""
        return self._value().device

    @property
    def layout(self) -> str | None:
        """`"NCHW"` or `"NHWC"` for four dimensions, and otherwise None."""
        layout = self._format
        return None if layout is Format.NONE else layout.name

    @property
    def is_concrete(self) -> bool:
        """Whether the tensor has a value, which a result in graph mode does not."""
        return self._root_value().data is not None

    @property
    def is_zero(self) -> bool:
        """Whether the tensor was made as zeros and has not been written since."""
        node = self._root_value()
        if not self._root()._made_as_zeros:
            return False
        # A write through an export passes us by, so only the value can tell.
        return unreshaped(node).writer is None or not self._host().any()

    @property
    def is_none(self) -> bool:
        """Whether this is the placeholder that `none()` makes."""
        return self._is_none

    @property
    def is_parameter(self) -> bool:
        """Whether `parameter` made this tensor."""
        return self._is_parameter

    @property
    def requires_grad(self) -> bool:
        """Whether a parameter is trained. Setting it to False freezes any tensor: its gradient is then zeros."""
        return bool(self._named()._requires_grad)

    @requires_grad.setter
    def requires_grad(self, value: bool) -> None:
        if value and KINDS[self.dtype] != "f":
            raise InvalidTypeError(f"expected a float tensor to require a gradient, got {self.dtype}")
        self._named()._requires_grad = bool(value)

    @property
    def _is_frozen(self) -> bool:
        return self._named()._requires_grad is False

    @property
    def quant_params(self) -> tuple[QuantParam, ...]:
        """One parameter for the whole tensor, one for each index along an axis, or none if it is not quantised."""
        return () if self._quantization is None else self._quantization.params

    def describe(self) -> TensorDescriptor:
        """The tensor's record. For a shared tensor, `from_descriptor` makes it a tensor on the same memory."""
        node, region = self._value(), None if self._is_slice else self._root()._region
        params, axis = self._quantization or ((), None)
        data = SharedBuffer() if region is None else region.record
        return TensorDescriptor(self.name, node.dtype, node.shape, self._format, data, params, axis)

    @property
    def _format(self) -> Format:
        if self.ndim != 4:
            return Format.NONE
        return Format.NCHW if self._layout is None else self._layout

    def _labelled(self, name: str, layout: LayoutLike | None) -> Self:
        if not isinstance(name, str):
            raise InvalidTypeError(f"expected a str as the name, got {type(name).__name__}")
        self.name = name
        if layout is not None:
            self._layout = as_format(layout)
            if self._layout is not Format.NONE and self.ndim != 4:
                raise InvalidValueError(f"expected 4 dimensions for {self._layout.name}, got shape {self.shape}")
        return self

    def _labelled_like(self, source: "Labels") -> Self:
        """Take over all that describes `source` beyond its value."""
        self.name, self._layout, self._quantization = source.name, source._layout, source._quantization
        self._generic_code, self._is_none = source._generic_code, source._is_none
        self._is_parameter, self._requires_grad = source._is_parameter, source._named()._requires_grad
        return self

    def _shape_changed(self, old: Shape, new: Shape) -> None:
        if self._quantization is not None:
            self._quantization = codes.reshaped(self._quantization, old, new)
        self._is_none = self._is_none and old == new
        if len(new) != 4:
            self._layout = None
