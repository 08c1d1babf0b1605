"""What describes a tensor beyond its value: its name, layout and quantisation."""

from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.shapes import Shape
from mstensor._tensor import codes
from mstensor._tensor.storage import AnyTensor, TensorBase


def format_of(tensor: TensorBase) -> Format:
    """The layout, with the default filled in."""
    if len((tensor._node or tensor._outline()).shape) != 4:
        return Format.NONE
    return Format.NCHW if tensor._layout is None else tensor._layout


def labelled(tensor: AnyTensor, name: str, layout: LayoutLike | None) -> AnyTensor:
    """Give a new tensor the name and the layout that its maker was passed."""
    if not isinstance(name, str):
        raise InvalidTypeError(f"expected a str as the name, got {type(name).__name__}")
    tensor.name = name
    if layout is not None:
        tensor._layout = as_format(layout)
        if tensor._layout is not Format.NONE and len(tensor._value().shape) != 4:
            raise InvalidValueError(
                f"expected 4 dimensions for {tensor._layout.name}, got shape {tensor._value().shape}"
            )
    return tensor


def labelled_like(tensor: AnyTensor, source: TensorBase) -> AnyTensor:
    """Take over all that describes `source` beyond its value."""
    tensor.name, tensor._layout, tensor._quantization = source.name, source._layout, source._quantization
    tensor._generic_code, tensor._is_none = source._generic_code, source._is_none
    tensor._is_parameter, tensor._requires_grad = source._is_parameter, source._named()._requires_grad
    return tensor


def shape_changed(tensor: TensorBase, old: Shape, new: Shape) -> None:
    """Drop or adapt what described the old shape."""
    if tensor._quantization is not None:
        tensor._quantization = codes.reshaped(tensor._quantization, old, new)
    tensor._is_none = tensor._is_none and old == new
    if len(new) != 4:
        tensor._layout = None
