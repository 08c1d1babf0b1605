"""The tensors that the ops' rules compute with.

A `LiteValue` is a wire seen through a permutation. Transposing one only changes that permutation, and ops that do not
care about layout work on the wire as it lies. So Lite's NHWC and ONNX's NCHW meet without moving data between
convolutions.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper

from mstensor._base.dtypes import Array
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axis
from mstensor._models.lite.builder import Builder, Dims, Wire, constant

END = np.iinfo(np.int64).max  # As the bound of a slice: as far as there is. Its negative does that backwards.


@dataclass(frozen=True, eq=False)
class LiteValue:
    """Its axis i is the axis `order[i]` of its wire. An empty order changes nothing."""

    builder: Builder
    wire: Wire
    order: tuple[int, ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.wire.dtype

    @property
    def shape(self) -> Dims:
        if self.wire.shape is None:
            raise InvalidValueError("expected a tensor of known rank, got one whose rank depends on the data")
        return tuple(self.wire.shape[axis] for axis in self.order) or self.wire.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.wire.data is not None

    @property
    def stored(self) -> LiteValue:
        """The wire as it lies. `like` is the way back."""
        return replace(self, order=())

    def like(self, other: LiteValue) -> LiteValue:
        return replace(self, order=other.order)

    def axis(self, axis: int) -> int:
        return checked_axis(axis, self.rank)

    def stored_axis(self, axis: int) -> int:
        return self.order[self.axis(axis)] if self.order else self.axis(axis)

    def in_stored_order(self, items: Sequence[Any]) -> list[Any]:
        """One item for each axis, sorted for the wire."""
        if len(items) != self.rank:
            raise InvalidValueError(f"expected an item for each of {self.rank} axes, got {len(items)}")
        return [items[axis] for axis in _inverse(self.order or range(self.rank))]

    def transposed(self, *axes: int) -> LiteValue:
        value = self.of_rank(len(axes))
        order = tuple(value.stored_axis(axis) for axis in axes)
        if len(set(order)) != len(order):
            raise InvalidValueError(f"expected a permutation, got {axes}")
        return replace(value, order=() if order == tuple(range(len(order))) else order)

    def of_rank(self, rank: int) -> LiteValue:
        """Itself, checked. An unknown rank is taken on trust."""
        if self.wire.shape is None:
            return replace(self, wire=replace(self.wire, shape=(None,) * rank))
        if self.rank != rank:
            raise InvalidValueError(f"expected a tensor of {rank} dimensions, got the shape {self.shape}")
        return self

    def settled(self) -> Wire:
        """A wire with the axes in this order. Only here does data move."""
        return self.builder.transpose(self.wire, self.order) if self.order else self.wire

    def constant(self, data: Any, dtype: DTypeLike | None = None) -> LiteValue:
        """A constant in the same graph, by default of the same type."""
        return LiteValue(self.builder, constant(np.asarray(data, dtype or self.dtype)))

    def array(self) -> Array:
        """The elements of an operand that must be a constant."""
        if self.wire.data is None:
            raise InvalidValueError("expected a constant operand, got one that is computed at run time")
        return self.wire.data.transpose(self.order) if self.order else self.wire.data

    def numbers(self) -> list[Any]:
        return list(self.array().ravel().tolist())

    def number(self) -> Any:
        (only,) = self.numbers()
        return only

    def integers(self) -> list[Integer]:
        """The elements of a short operand, whether or not they are known yet."""
        if self.is_constant:
            return [int(each) for each in self.numbers()]
        flat = reshape(self, [-1]).cast(np.int64)
        (count,) = flat.shape
        if not isinstance(count, int) or count > 64:
            raise InvalidValueError(f"expected a short operand of known length, got the shape {self.shape}")
        return [apply("Gather", flat, [index]) for index in range(count)]

    def length(self, axis: int) -> Integer:
        known = self.shape[self.axis(axis)]
        return (
            known if isinstance(known, int) else apply("Gather", apply("Shape", self.stored), [self.stored_axis(axis)])
        )

    def lengths(self) -> list[Integer]:
        return [self.length(axis) for axis in range(self.rank)]

    def cast(self, dtype: DTypeLike) -> LiteValue:
        if self.dtype == dtype:
            return self
        if self.wire.data is not None:
            return self.constant(self.wire.data.astype(dtype), dtype).like(self)
        return apply("Cast", self.stored, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).like(self)

    def real(self) -> LiteValue:
        return self if self.dtype.kind == "f" else self.cast(np.float32)

    def __add__(self, other: Operand) -> LiteValue:
        return each("Add", self, other)

    def __radd__(self, other: Operand) -> LiteValue:
        return each("Add", self, other)

    def __sub__(self, other: Operand) -> LiteValue:
        return each("Sub", self, other)

    def __rsub__(self, other: Operand) -> LiteValue:
        return each("Sub", other, self)

    def __mul__(self, other: Operand) -> LiteValue:
        return each("Mul", self, other)

    def __rmul__(self, other: Operand) -> LiteValue:
        return each("Mul", self, other)

    def __truediv__(self, other: Operand) -> LiteValue:
        return each("Div", self, other)

    def __floordiv__(self, other: Operand) -> LiteValue:
        return (self - self % other) / other

    def __mod__(self, other: Operand) -> LiteValue:
        """For integers. It takes the divisor's sign, as Python's does."""
        return each("Mod", self, other)

    def __neg__(self) -> LiteValue:
        return each("Neg", self)


Operand: TypeAlias = LiteValue | float
Integer: TypeAlias = LiteValue | int  # Known now, or an int64 vector of one element. Arithmetic works on both.


def apply_many(
    op: str, count: int, first: LiteValue, *others: LiteValue | Sequence[Integer] | None, **attributes: Any
) -> list[LiteValue]:
    """An ONNX op with `count` results. A list among its operands becomes an int64 vector."""
    operands = [
        each if each is None or isinstance(each, LiteValue) else vector(first, each) for each in (first, *others)
    ]
    wires = [each.settled() if each else None for each in operands]
    return [LiteValue(first.builder, wire) for wire in first.builder.add(op, wires, count, **attributes)]


def apply(op: str, first: LiteValue, *others: LiteValue | Sequence[Integer] | None, **attributes: Any) -> LiteValue:
    return apply_many(op, 1, first, *others, **attributes)[0]


def each(op: str, *operands: Operand, **attributes: Any) -> LiteValue:
    """An elementwise ONNX op, on operands of one type and in the layout of the largest."""
    model, stored = aligned(promoted(operands))
    return apply(op, *stored, **attributes).like(model)


def where(condition: LiteValue, yes: Operand, no: Operand) -> LiteValue:
    choices = promoted([yes, no], condition)
    dtype = choices[0].dtype
    wide = np.int32 if dtype.kind != "f" and dtype.itemsize < 4 else dtype  # ONNX Runtime lacks the narrow ones.
    model, stored = aligned([condition.cast(np.bool_), *(choice.cast(wide) for choice in choices)])
    return apply("Where", *stored).like(model).cast(dtype)


def promoted(operands: Sequence[Operand], context: LiteValue | None = None) -> list[LiteValue]:
    """The operands in the type of the highest kind. Within a kind, a computed tensor's type wins over a constant's."""
    values = [operand for operand in operands if isinstance(operand, LiteValue)]
    best = max(values, key=lambda v: ("buif".index(v.dtype.kind), not v.is_constant, v.dtype.itemsize), default=context)
    if best is None:
        raise InvalidValueError("expected an operand, got none")
    return [
        operand.cast(best.dtype) if isinstance(operand, LiteValue) else best.constant(operand) for operand in operands
    ]


def aligned(values: Sequence[LiteValue]) -> tuple[LiteValue, list[LiteValue]]:
    """The value whose layout the others take, and all of them as they lie in that layout."""
    if not any(value.order for value in values) or any(value.wire.shape is None for value in values):
        return values[0].stored, list(values)
    model = max(values, key=lambda v: (v.rank, not v.is_constant, _known_size(v), bool(v.order)))
    if not model.order:
        return model, list(values)
    back = _inverse(model.order)
    widened = [unsqueeze(value, range(model.rank - value.rank)) if value.rank else value for value in values]
    return model, [value.transposed(*back) if value.rank else value for value in widened]


def vector(context: LiteValue, items: Iterable[Integer]) -> LiteValue:
    parts = list(items)
    if not any(isinstance(part, LiteValue) for part in parts):
        return context.constant(parts, np.int64)
    return apply("Concat", *(p if isinstance(p, LiteValue) else context.constant([p], np.int64) for p in parts), axis=0)


def scalar(x: LiteValue) -> LiteValue:
    return reshape(x, [])


def reshape(x: LiteValue, shape: Sequence[Integer]) -> LiteValue:
    """As ONNX's: 0 copies the length of that axis, and -1 is inferred."""
    old, new = _known(x.wire.shape and x.shape), _known(shape)
    if old is not None and new is not None:
        # NumPy checks the count of elements, which ONNX leaves to run time.
        data = x.array() if x.is_constant else np.broadcast_to(0, old)
        result = data.reshape([length or old[axis] for axis, length in enumerate(new)])
        if x.is_constant:
            return x.constant(result)
        if result.shape == x.shape:
            return x
    return apply("Reshape", x, shape).of_rank(len(shape))


def unsqueeze(x: LiteValue, axes: Iterable[int]) -> LiteValue:
    if not (new := list(axes)):
        return x
    return x.constant(np.expand_dims(x.array(), new)) if x.is_constant else apply("Unsqueeze", x, new)


def squeeze(x: LiteValue, axes: Iterable[int]) -> LiteValue:
    """Drop axes of length 1, and keep the layout of the others."""
    if not (gone := {x.axis(axis) for axis in axes}):
        return x
    kept = [x.stored_axis(axis) for axis in range(x.rank) if axis not in gone]
    result = apply("Squeeze", x.stored, sorted(x.stored_axis(axis) for axis in gone))
    return result.transposed(*map(sorted(kept).index, kept))


def sliced(x: LiteValue, bounds: dict[int, tuple[Integer, Integer, Integer]]) -> LiteValue:
    """A start, an end and a step for some of the axes."""
    if not bounds:
        return x
    starts, ends, steps = zip(*bounds.values(), strict=True)
    return (
        apply("Slice", x.stored, starts, ends, [x.stored_axis(axis) for axis in bounds], steps).of_rank(x.rank).like(x)
    )


def concat(values: Sequence[LiteValue], axis: int) -> LiteValue:
    model, stored = aligned([value.of_rank(values[0].rank) for value in promoted(values)])
    return apply("Concat", *stored, axis=model.stored_axis(axis)).like(model)


def padded(
    x: LiteValue, pads: Sequence[Sequence[Integer]], fill: LiteValue | None = None, mode: str = "constant"
) -> LiteValue:
    """`pads` holds the cells before and after, for each axis."""
    before, after = zip(*x.in_stored_order(pads), strict=True)
    return apply("Pad", x.stored, [*before, *after], fill, mode=mode).of_rank(x.rank).like(x)


def counting(context: LiteValue, count: Integer) -> LiteValue:
    """The int64 numbers from 0 up to `count`."""
    zero, one = context.constant(0, np.int64), context.constant(1, np.int64)
    return apply("Range", zero, scalar(vector(context, [count])), one)


def _inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _known_size(value: LiteValue) -> int:
    return math.prod(length if isinstance(length, int) else 2 for length in value.shape)


def _known(lengths: Sequence[object] | None) -> list[int] | None:
    known = [length for length in lengths or () if isinstance(length, int)]
    return known if lengths is not None and len(known) == len(lengths) else None
