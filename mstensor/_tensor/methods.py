"""The longer bodies of the methods that NumPy has made a habit."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, DTypeLike, as_dtype, float64, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format, LayoutLike, as_format
from mstensor._base.records import Quantization
from mstensor._base.shapes import Axes, checked_axis
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._ir.mode import retaining_threads
from mstensor._ir.node import Node, given
from mstensor._ir.op import Primitive, Reduction
from mstensor._ir.spec import Spec
from mstensor._ir.window import Window, whole
from mstensor._ops import clipping, contractions, movement, rearranging, reductions, scans, sorting, taking
from mstensor._ops.elementwise import convert
from mstensor._ops.term import Term
from mstensor._tensor import codes, selecting
from mstensor._tensor.labels import format_of
from mstensor._tensor.operands import (
    Operand,
    any_operand,
    array_operand,
    operand,
    real_operand,
    real_tensor,
)
from mstensor._tensor.prefixes import prefix_of
from mstensor._tensor.results import (
    computed,
    derived,
    in_own_layout,
    picked,
    sliced,
)
from mstensor._tensor.storage import AnyTensor, TensorBase

_PERMUTATIONS = movement.transpose, rearranging.swap_axes, rearranging.move_axes
_MOST_WINDOWS = 1024
_windows: Cache[Hashable, Window] = shared_cache(_MOST_WINDOWS)


def take(tensor: AnyTensor, indices: Any, axis: int | None = None) -> AnyTensor:
    """`Tensor.take`."""
    chosen = array_operand(indices, operand(tensor))
    params, own = tensor._quantization or ((), None)
    if own is None or axis is None or own == (axis := checked_axis(axis, len(tensor._value().shape))):
        return picked(tensor, _taken, chosen, axis)
    # The parameters do not depend on these indices, which a compiled function does not know.
    result = computed(tensor, _taken, chosen, axis)
    result._quantization = Quantization(params, own if own < axis else own + len(chosen.shape) - 1)
    return result


def repeat(tensor: AnyTensor, repeats: Any, axis: int | None = None) -> AnyTensor:
    """`Tensor.repeat`."""
    result = in_own_layout(tensor, selecting.repeat(node := operand(tensor), repeats, axis))
    if tensor._quantization is not None:
        result._quantization = codes.moved(lambda x: selecting.repeat(x, repeats, axis), [(tensor._quantization, node)])
    return result


def clip(tensor: AnyTensor, *bounds: Operand | None) -> AnyTensor:
    """`Tensor.clip`."""
    like = real_operand(tensor)
    for bound in bounds:
        if isinstance(bound, TensorBase):
            real_tensor(bound)
    return computed(tensor, clipping.clip, *(None if each is None else any_operand(each, like) for each in bounds))


def ordered(tensor: AnyTensor, build: Callable[..., Node], axis: int | None, descending: bool) -> AnyTensor:
    """`sort` or `argsort` along an axis, or of the flattened tensor."""
    codes.refuse_ordering(tensor._quantization, axis, len(tensor._value().shape))
    x = picked(tensor, rearranging.flattened) if axis is None else tensor
    return (picked if build is sorting.sort else computed)(x, build, 0 if axis is None else axis, descending)


def compared(tensor: AnyTensor, op: Reduction, axis: Axes, keepdims: bool) -> AnyTensor:
    """A reduction that only compares elements, as it may those of a quantised tensor."""
    if tensor._quantization is None:
        return computed(tensor, _reduce, op, axis, keepdims, None)
    codes.refuse_ordering(tensor._quantization, axis, len(tensor._value().shape))
    return (computed if op.gives_index else picked)(tensor, _reduce, op, axis, keepdims, None)


def reduced(tensor: AnyTensor, op: Reduction, axis: Axes, keepdims: bool, dtype: DTypeLike | None = None) -> AnyTensor:
    """Any other reduction."""
    return computed(tensor, _reduce, op, axis, keepdims, None if dtype is None else as_dtype(dtype))


def in_floats(tensor: AnyTensor, dtype: DTypeLike | None) -> AnyTensor:
    """The tensor in the type that an average was asked for."""
    if dtype is None:
        return tensor
    if KINDS[stored := as_dtype(dtype)] not in "fc":
        raise InvalidTypeError(f"expected a float or complex dtype for an average, got {stored}")
    return computed(tensor, convert, stored)


def permuted(tensor: AnyTensor, axes: Any) -> AnyTensor:
    """A view with the axes in another order, which is NHWC if it has become that."""
    if retaining_threads and (prefix := prefix_of(tensor)) is not None:
        return prefix.permuted(permuted, axes)
    result = rearranged(tensor, movement.permute, axes)
    if (layout := format_of(tensor)) is not Format.NONE and "".join(
        layout.name[axis] for axis in axes
    ) == Format.NHWC.name:
        result._layout = Format.NHWC
    return result


def convert_layout(tensor: AnyTensor, layout: LayoutLike) -> AnyTensor:
    """`Tensor.convert_layout`."""
    source, target = format_of(tensor), as_format(layout)
    if len(shape := tensor._value().shape) != 4:
        raise InvalidValueError(f"expected 4 dimensions to convert the layout of, got shape {shape}")
    if Format.NONE in (source, target):
        raise InvalidValueError(f"expected to convert between NCHW and NHWC, got {source.name} to {target.name}")
    order = [source.name.index(letter) for letter in target.name]
    result = derived(tensor, movement.permute, order)
    result._layout = target
    if result._quantization is not None and (axis := result._quantization.axis) is not None:
        result._quantization = result._quantization._replace(axis=order.index(axis))
    return result


def rearranged(tensor: AnyTensor, build: Callable[..., Node], *settings: object) -> AnyTensor:
    """The view that `build(node, *settings)` describes, which must be one window or a reshape."""
    if retaining_threads and build in _PERMUTATIONS and (prefix := prefix_of(tensor)) is not None:
        return prefix.permuted(rearranged, build, *settings)
    spec = (tensor._node or tensor._value()).spec
    try:
        key = build, spec, key_of(settings)
        window = _windows.get(key) or _windows.put(key, _window_of(build, spec, settings))
    except UnkeyedError:
        window = _window_of(build, spec, settings)
    return sliced(tensor, window)


def _window_of(build: Callable[..., Node], spec: Spec, settings: Sequence[object]) -> Window:
    node = build(given(spec), *settings)
    window: Window = node.params if node.op is movement.GATHER else whole(node.shape)
    return window


def correction_of(ddof: float, correction: float) -> float:
    """The one of NumPy's name and the standard's that was given."""
    if ddof and correction:
        raise InvalidValueError(f"expected either ddof or correction, got both: {ddof} and {correction}")
    return ddof or correction


def _reduce(x: Node, op: Reduction, axis: Axes, keepdims: bool, dtype: DataType | None) -> Node:
    return reductions.reduce(op, x, axis, keepdims, dtype)


def _taken(x: Node, indices: Node, axis: int | None) -> Node:
    return taking.take(rearranging.flattened(x), indices, 0) if axis is None else taking.take(x, indices, axis)


def scanned(x: Node, op: Primitive, axis: int | None, dtype: DataType | None) -> Node:
    """A scan along an axis, or of the flattened tensor."""
    return scans.cumulative(op, rearranging.flattened(x) if axis is None else x, axis, dtype)


def rounded(x: Node, decimals: int) -> Node:
    """NumPy's `round`."""
    is_whole = KINDS[x.dtype] in "biu"
    if not decimals or (is_whole and decimals > 0):
        return Term(x).round().node
    wide, scale = Term(convert(x, float64 if is_whole else summed_in(x.dtype))), 10.0 ** min(abs(decimals), 308)
    near = (wide * scale).round() / scale if decimals > 0 else (wide / scale).round() * scale
    # A number that overflows on the way has no digits that far down.
    return convert(near.isfinite().where(near, wide).node, x.dtype)


def dot(a: Node, b: Node) -> Node:
    """NumPy's `dot`."""
    return contractions.tensordot(a, b, ([-1], [max(len(b.shape) - 2, 0)]) if a.shape and b.shape else 0)
