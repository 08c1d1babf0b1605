"""The methods that NumPy has made a habit."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, DTypeLike, as_dtype, float64, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.layout import Format
from mstensor._base.records import Quantization
from mstensor._base.shapes import Axes, ShapeLike, as_integer, checked_axis
from mstensor._engine.eager import apply
from mstensor._engine.settings import UnkeyedError, key_of
from mstensor._ir.node import Node, given
from mstensor._ir.op import Primitive, Reduction
from mstensor._ir.spec import Spec
from mstensor._ir.window import Window, whole
from mstensor._ops import clipping, contractions, movement, rearranging, reductions, scans, sorting, statistics, taking
from mstensor._ops.elementwise import convert
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.term import Term
from mstensor._tensor import codes, selecting
from mstensor._tensor.operands import (
    Operand,
    any_operand,
    array_operand,
    array_operands,
    operand,
    real_operand,
    real_tensor,
)
from mstensor._tensor.protocols import Protocols

_MOST_WINDOWS = 1024


class Methods(Protocols):
    """`sort` and `fill` write. Those that only move or drop axes give views, and the others new tensors."""

    @property
    def T(self) -> Self:  # noqa: N802
        """The tensor with its axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Self:  # noqa: N802
        """The tensor with its last two axes swapped."""
        return self._rearranged(movement.transpose)

    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
        return WIDTHS[self.dtype]

    @property
    def real(self) -> Self:
        """The real parts."""
        return self._apply(ELEMENTWISE["real"], self)

    @property
    def imag(self) -> Self:
        """The imaginary parts."""
        return self._apply(ELEMENTWISE["imag"], self)

    def conj(self) -> Self:
        """The complex conjugates."""
        return self._apply(ELEMENTWISE["conj"], self)

    def copy(self) -> Self:
        """An independent tensor with this value. The memory is shared until either is written."""
        return self.__copy__()

    def transpose(self, *axes: ShapeLike) -> Self:
        """Put the axes in the order given, as one sequence or as integers, or with none in reverse order."""
        return self._permuted(axes[0] if len(axes) == 1 else axes or tuple(reversed(range(self.ndim))))

    def swapaxes(self, axis1: int, axis2: int, /) -> Self:
        """Swap two axes."""
        return self._rearranged(rearranging.swap_axes, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Self:
        """Remove axes of length 1: those named, or all of them."""
        return self._rearranged(rearranging.squeeze, axis)

    def take(self, indices: Any, axis: int | None = None) -> Self:
        """Pick slices along an axis, or elements of the flattened tensor."""
        chosen = array_operand(indices, operand(self))
        own = None if self._quantization is None else self._quantization.axis
        if own is None or axis is None or own == (axis := checked_axis(axis, self.ndim)):
            return self._picked(_taken, chosen, axis)
        # The parameters do not depend on these indices, which a compiled function does not know.
        result = self._result(_taken, chosen, axis)
        result._quantization = Quantization(self.quant_params, own if own < axis else own + len(chosen.shape) - 1)
        return result

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        """Repeat each slice along an axis, or each element of the flattened tensor."""
        result = self._in_own_layout(selecting.repeat(node := operand(self), repeats, axis))
        if self._quantization is not None:
            result._quantization = codes.moved(
                lambda x: selecting.repeat(x, repeats, axis), [(self._quantization, node)]
            )
        return result

    def nonzero(self) -> tuple[Self, ...]:
        """For each axis, the int64 indices of the elements that are not zero."""
        return tuple(map(type(self), selecting.nonzero(real_operand(self))))

    def clip(self, min: "Operand | None" = None, max: "Operand | None" = None) -> Self:
        """Limit the elements to a range."""
        like = real_operand(self)
        for bound in min, max:
            if isinstance(bound, Methods):
                real_tensor(bound)
        return self._result(clipping.clip, *(None if each is None else any_operand(each, like) for each in (min, max)))

    def round(self, decimals: int = 0) -> Self:
        """Round each element to some decimal places, and halves to the even digit."""
        return real_tensor(self)._result(_rounded, as_integer(decimals, "number of decimals"))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Pick a diagonal of two axes, which becomes the last axis."""
        rearranging.matrix_shape("diagonal", self._value())
        matrices = self._rearranged(rearranging.move_axes, (axis1, axis2), (-2, -1))
        return matrices._rearranged(rearranging.diagonal, offset)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Add up a diagonal of two axes."""
        return self.diagonal(offset, axis1, axis2).sum(-1)

    def dot(self, other: Any, /) -> Self:
        """Sum the products over the last axis and the other's second last, or only, axis."""
        return type(self)(apply(_dot, *array_operands(self, other)))

    def sum(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Self:
        """Add up the elements."""
        return self._reduced(reductions.SUM, axis, keepdims, dtype)

    def prod(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Self:
        """Multiply the elements together."""
        return self._reduced(reductions.PROD, axis, keepdims, dtype)

    def mean(self, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Self:
        """Average the elements."""
        return self._in_floats(dtype)._result(reductions.mean, axis, keepdims)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0,
        keepdims: bool = False,
    ) -> Self:
        """Find the variance. `ddof` is NumPy's name for `correction`."""
        return self._in_floats(dtype)._result(statistics.spread, axis, _either(ddof, correction), keepdims, False)

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        correction: float = 0,
        keepdims: bool = False,
    ) -> Self:
        """Find the standard deviation. `ddof` is NumPy's name for `correction`."""
        return self._in_floats(dtype)._result(statistics.spread, axis, _either(ddof, correction), keepdims, True)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the largest element."""
        return self._compared(reductions.MAX, axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the smallest element."""
        return self._compared(reductions.MIN, axis, keepdims)

    def argmax(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the position of the first largest element."""
        return self._compared(reductions.ARGMAX, axis, keepdims)

    def argmin(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Find the position of the first smallest element."""
        return self._compared(reductions.ARGMIN, axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Test whether some element is not zero."""
        return real_tensor(self)._reduced(reductions.ANY, axis, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Test whether no element is zero."""
        return real_tensor(self)._reduced(reductions.ALL, axis, keepdims)

    def cumsum(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Self:
        """Take running sums along an axis, or of the flattened tensor."""
        return self._result(_scanned, scans.CUMULATIVE_SUM, axis, None if dtype is None else as_dtype(dtype))

    def cumprod(self, axis: int | None = None, dtype: DTypeLike | None = None) -> Self:
        """Take running products along an axis, or of the flattened tensor."""
        return self._result(_scanned, scans.CUMULATIVE_PROD, axis, None if dtype is None else as_dtype(dtype))

    def argsort(
        self, axis: int | None = -1, kind: str | None = None, *, descending: bool = False, stable: bool = True
    ) -> Self:
        """Find the positions of the elements in sorted order. The sort is stable, whatever its `kind`."""
        return self._ordered(sorting.argsort, axis, descending)

    def sort(self, axis: int = -1, kind: str | None = None, *, descending: bool = False, stable: bool = True) -> None:
        """Sort this tensor itself along an axis. The sort is stable, whatever its `kind`."""
        self[...] = self._ordered(sorting.sort, as_integer(axis, "axis"), descending)

    def fill(self, value: complex) -> None:
        """Assign one number to every element."""
        self[...] = value

    def __contains__(self, item: Any) -> bool:
        matches = self == item
        return isinstance(matches, Methods) and bool(matches.any())

    def _ordered(self, build: Callable[..., Node], axis: int | None, descending: bool) -> Self:
        codes.refuse_ordering(self._quantization, axis, self.ndim)
        x = self._picked(rearranging.flattened) if axis is None else self
        return (x._picked if build is sorting.sort else x._result)(build, 0 if axis is None else axis, descending)

    def _compared(self, op: Reduction, axis: Axes, keepdims: bool) -> Self:
        if self._quantization is None:
            return self._result(_reduce, op, axis, keepdims, None)
        codes.refuse_ordering(self._quantization, axis, self.ndim)
        return (self._result if op.gives_index else self._picked)(_reduce, op, axis, keepdims, None)

    def _in_floats(self, dtype: DTypeLike | None) -> Self:
        if dtype is None:
            return self
        if KINDS[stored := as_dtype(dtype)] not in "fc":
            raise InvalidTypeError(f"expected a float or complex dtype for an average, got {stored}")
        return self._result(convert, stored)

    def _reduced(self, op: Reduction, axis: Axes, keepdims: bool, dtype: DTypeLike | None = None) -> Self:
        return self._result(_reduce, op, axis, keepdims, None if dtype is None else as_dtype(dtype))

    def _permuted(self, axes: Any) -> Self:
        result = self._rearranged(movement.permute, axes)
        if (layout := self.layout) and "".join(layout[axis] for axis in axes) == Format.NHWC.name:
            result._layout = Format.NHWC
        return result

    def _rearranged(self, build: Callable[..., Node], *settings: object) -> Self:
        """The view that `build(node, *settings)` describes, which must be one window or a reshape."""
        spec = (self._node or self._value()).spec
        try:
            key = build, spec, key_of(settings)
            window = _windows.get(key) or _windows.put(key, _window_of(build, spec, settings))
        except UnkeyedError:
            window = _window_of(build, spec, settings)
        return self._sliced(window)


_windows: Cache[Hashable, Window] = shared_cache(_MOST_WINDOWS)


def _window_of(build: Callable[..., Node], spec: Spec, settings: Sequence[object]) -> Window:
    node = build(given(spec), *settings)
    window: Window = node.params if node.op is movement.GATHER else whole(node.shape)
    return window


def _either(ddof: float, correction: float) -> float:
    if ddof and correction:
        raise InvalidValueError(f"expected either ddof or correction, got both: {ddof} and {correction}")
    return ddof or correction


def _reduce(x: Node, op: Reduction, axis: Axes, keepdims: bool, dtype: DataType | None) -> Node:
    return reductions.reduce(op, x, axis, keepdims, dtype)


def _taken(x: Node, indices: Node, axis: int | None) -> Node:
    return taking.take(rearranging.flattened(x), indices, 0) if axis is None else taking.take(x, indices, axis)


def _scanned(x: Node, op: Primitive, axis: int | None, dtype: DataType | None) -> Node:
    return scans.cumulative(op, rearranging.flattened(x) if axis is None else x, axis, dtype)


def _rounded(x: Node, decimals: int) -> Node:
    is_whole = KINDS[x.dtype] in "biu"
    if not decimals or (is_whole and decimals > 0):
        return Term(x).round().node
    wide, scale = Term(convert(x, float64 if is_whole else summed_in(x.dtype))), 10.0 ** min(abs(decimals), 308)
    rounded = (wide * scale).round() / scale if decimals > 0 else (wide / scale).round() * scale
    # A number that overflows on the way has no digits that far down.
    return convert(rounded.isfinite().where(rounded, wide).node, x.dtype)


def _dot(a: Node, b: Node) -> Node:
    return contractions.tensordot(a, b, ([-1], [max(len(b.shape) - 2, 0)]) if a.shape and b.shape else 0)
