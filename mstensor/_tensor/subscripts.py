"""`x[key]` and `x[key] = values`. Plain keys give slices, as in NumPy."""

from collections.abc import Sequence
from typing import Any

from mstensor._base.shapes import Shape
from mstensor._ir.mode import mode, retaining_threads
from mstensor._ir.window import Window
from mstensor._ops.indexing import basic_window, index
from mstensor._tensor import codes
from mstensor._tensor.operands import Operand
from mstensor._tensor.prefixes import prefix_view
from mstensor._tensor.results import independent, picked, sliced
from mstensor._tensor.selecting import Index, as_indices, is_plain, split_key
from mstensor._tensor.storage import AnyTensor, TensorBase
from mstensor._tensor.writes import assign


def get_item(tensor: AnyTensor, key: Index) -> AnyTensor:
    """Integers and slices give a view. Arrays and masks give a new tensor."""
    node = tensor._node or tensor._value()
    if is_plain(key):
        if retaining_threads and (view := _prefix(tensor, node.shape, key)) is not None:
            return view
        return _selected(tensor, basic_window(node.spec.shape, key), key)
    items, arrays = split_key(key, node)
    if arrays:
        return picked(tensor, index, items, *map(as_indices, arrays))
    view = _selected(tensor, basic_window(node.shape, items), items)
    # A tensor as an index is an array, which copies, even where it is one number.
    has_tensor = any(isinstance(each, TensorBase) for each in (key if isinstance(key, tuple) else (key,)))
    return independent(view) if has_tensor else view


def set_item(tensor: TensorBase, key: Index, values: Operand | Sequence[Any]) -> None:
    """Write the elements that `key` picks. Every view of the tensor sees them."""
    if tensor._quantization is not None and getattr(values, "_quantization", None) is None:
        codes.common([tensor, values], len(tensor._value().shape))
    check_meaning(tensor, values, key)
    assign(tensor, key, values)


def check_meaning(tensor: TensorBase, source: object, key: Index = ...) -> None:
    """Refuse to write codes where they would stand for other values."""
    if isinstance(source, TensorBase) and source._quantization is not None:
        codes.refuse_floats([tensor._value()])
        if tensor._quantization is not None:
            codes.common([get_item(tensor, key), source], len(tensor._value().shape))


def _prefix(tensor: AnyTensor, shape: Shape, key: Index) -> AnyTensor | None:
    if mode.capture is None or tensor._quantization is not None:
        return None
    return prefix_view(lambda other: _selected(tensor, basic_window(shape, other), other), key)


def _selected(tensor: AnyTensor, window: Window, key: object) -> AnyTensor:
    view = sliced(tensor, window)
    if tensor._layout is not None and len(window.shape) == 4:
        view._layout = tensor._layout
    # NumPy gives one element as a number, which no later write changes.
    is_element = not window.shape and not (key is ... or (type(key) is tuple and ... in key))
    return independent(view) if is_element else view
