"""Builds elementwise nodes: promotes types, broadcasts shapes, and refuses what does not fit."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import numpy as np

from mstensor._base.caches import Cache, shared_cache
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import (
    KINDS,
    NUMPY_TYPES,
    WIDTHS,
    bool_,
    float16,
    float32,
    float64,
    int64,
    real_type,
    summed_in,
    uint64,
)
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote, promote_as_numpy
from mstensor._base.quiet import quietly
from mstensor._base.shapes import Shape, broadcast, checked_shape
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given
from mstensor._ir.op import Elementwise, TypeRule
from mstensor._ir.spec import spec_of
from mstensor._ir.symbol import is_symbol, lifted
from mstensor._ops.table import CONVERT, ELEMENTWISE

Operand: TypeAlias = Node | bool | int | float | complex

_POW = ELEMENTWISE["pow"]
_POWERS_WITH_OWN_OP: dict[complex, Elementwise] = {2: ELEMENTWISE["square"], 0.5: ELEMENTWISE["sqrt"]}
# These magnify the rounding of an operand, as a difference of timestamps does.
_CANCELLING = {"add", "subtract", "remainder", "floor_divide", "sin", "cos", "tan"}
# How to round a float on the right of an integer, so that the comparison keeps its answer.
_ROUNDINGS = {"less": math.ceil, "greater_equal": math.ceil, "less_equal": math.floor, "greater": math.floor}
_SMALLEST_HALF, _LARGEST_HALF = 2.0**-14, 65504
_MOST_SCALARS = 1024
_KIND_NAMES = {"b": "bool", "i": "integer", "f": "float", "c": "complex"}


def describe(operands: Sequence[Operand]) -> str:
    """The operands' types and shapes, for an error."""
    return " and ".join(
        f"{each.dtype} of shape {each.shape}" if isinstance(each, Node) else repr(each) for each in operands
    )


def common_device(name: str, nodes: Sequence[Node]) -> Device:
    """The one device that all of `nodes` are on."""
    device = nodes[0].device
    for node in nodes:
        if node.device is not device:
            raise InvalidValueError(
                f"{name} expected tensors on one device, got {device} and {node.device}: move one with to(device)"
            )
    return device


def convert(node: Node, dtype: DataType, shape: Shape | None = None) -> Node:
    """`node` cast to `dtype` and broadcast to `shape`."""
    if shape is None:
        shape = node.shape
    if dtype is node.dtype and shape == node.shape:
        return node
    return Node(CONVERT, (node,), shape, dtype, node.device)


def cast(node: Node, dtype: DataType) -> Node:
    """`convert` for a user, who must say which part of a complex number is meant."""
    if KINDS[node.dtype] == "c" and KINDS[dtype] not in "bc":
        raise InvalidTypeError(f"expected real numbers to cast to {dtype}, got {node.dtype}: take real or abs first")
    return convert(node, dtype)


def filled(value: complex, shape: Shape, dtype: DataType, device: Device) -> Node:
    """`value` in every element."""
    return Node(CONVERT, (scalar(value, dtype, device),), shape, dtype, device)


def elementwise(op: Elementwise, *operands: Operand) -> Node:
    """`op` of nodes and Python scalars, of which at least one is a node."""
    nodes = [each for each in operands if isinstance(each, Node)]
    device = common_device(op.name, nodes)
    conditions = 1 if op.rule is TypeRule.SELECT else 0
    operands = _as_whole_numbers(op, operands) if op.rule is TypeRule.TEST else operands
    values = operands[conditions:]
    types = _types_of(op, values)
    if types is None:
        kinds = " or ".join(name for kind, name in _KIND_NAMES.items() if kind in op.kinds)
        raise InvalidTypeError(f"{op.name} expected {kinds} operands, got {describe(operands)}")
    computed, result = types
    shape = nodes[0].shape if len(nodes) == 1 else _broadcast_shape(op, nodes, result)

    if op.rule is TypeRule.TEST and len(operands) == 2 and (exact := _compare_beyond_range(op, computed, *operands)):
        return exact
    if op is _POW and not isinstance(exponent := operands[1], Node):
        is_fixed = not is_symbol(exponent)
        if is_fixed and exponent in _POWERS_WITH_OWN_OP:
            return elementwise(_POWERS_WITH_OWN_OP[exponent], convert(nodes[0], computed))
        if is_fixed and exponent in (3, 4) and computed is not float16:  # Many times quicker than any general power.
            square = elementwise(ELEMENTWISE["square"], base := convert(nodes[0], computed))
            return elementwise(ELEMENTWISE["multiply"], square, base if exponent == 3 else square)
        if KINDS[computed] in "iu" and exponent.real < 0:
            raise InvalidValueError(f"pow expected an exponent of 0 or more for {describe(nodes)}, got {exponent}")

    inputs = [_as_node(each, bool_, device) for each in operands[:conditions]]
    try:
        inputs += [_as_node(each, computed, device) for each in values]
    except OverflowError:
        raise InvalidValueError(f"{op.name} expected a scalar that fits {computed}, got {describe(operands)}") from None
    if op.rule in (TypeRule.TEST, TypeRule.PART):
        return Node(op, tuple(inputs), shape, result, device)
    node = Node(op, tuple(inputs), shape, computed, device)
    if op is _POW and computed is float32 and isinstance(whole := operands[1], Node) and has_wide_integers(whole):
        node = _with_sign_of_power(node, whole)
    return convert(node, result)


def _with_sign_of_power(power: Node, exponent: Node) -> Node:
    """A large exponent is even in float32, so its power may lack a sign."""

    def of(name: str, *operands: Operand) -> Node:
        return elementwise(ELEMENTWISE[name], *operands)

    differs = of("not_equal", of("signbit", power), of("signbit", power.inputs[0]))
    return of("where", of("logical_and", of("bitwise_and", exponent, 1), differs), of("negative", power), power)


def has_wide_integers(x: Node) -> bool:
    """Whether float32 would round the elements, and so make close ones, such as timestamps, all one number."""
    return KINDS[x.dtype] in "iu" and WIDTHS[x.dtype] >= 4


def summed_exactly_in(dtype: DataType, *operands: Node | None) -> DataType:
    """`summed_in`, but wide enough to keep the operands' integers apart where a sum may cancel."""
    if KINDS[dtype] in "fc" and any(each is not None and has_wide_integers(each) for each in operands):
        return promote([dtype, float64])
    return summed_in(dtype)


def _types_of(op: Elementwise, values: Sequence[Operand]) -> tuple[DataType, DataType] | None:
    """`_types`, but for where the size of a number decides."""
    kinds: list[DataType | type] = [each.spec.dtype if type(each) is Node else each.__class__ for each in values]
    types = _types(op, *kinds)
    if types is None or (types[0] is types[1] is not float16) or not _is_arithmetic(op):
        return types
    if types[0] is float16:
        # A loss scale of 65,536 or a step of 1e-8 is no float16, though the result may well be.
        sizes = [abs(each) for each in values if not isinstance(each, Node)]
        return (float32, float16) if any(0 < each < _SMALLEST_HALF or each > _LARGEST_HALF for each in sizes) else types
    # Not every adapter has float64, and `1.0 - mask` does not need it.
    is_harmless = types[0] is float64 and op.name in ("add", "subtract") and any(map(_is_small_float, values))
    return (float32, types[1]) if is_harmless else types


def _is_small_float(value: Operand) -> bool:
    """Whether it is too small to cancel an integer that float32 rounds. Only such a number is made a scalar node."""
    if isinstance(value, Node):
        return value.dtype is float16 or value.spec.is_scalar
    return abs(value) < 2**23


def _is_arithmetic(op: Elementwise) -> bool:
    return op.rule in (TypeRule.SAME, TypeRule.FLOAT) and op.name != "nextafter"


@cache
def _types(op: Elementwise, *operands: DataType | type) -> tuple[DataType, DataType] | None:
    """The types that `op` computes in and gives, or None if it does not take these operands."""
    computed = bool_ if op.rule is TypeRule.TRUTH else promote(operands)
    if op.rule is TypeRule.FLOAT and KINDS[computed] not in "fc":
        computed = float32
    if KINDS[computed] not in op.kinds:
        return None
    result = {TypeRule.TEST: bool_, TypeRule.PART: real_type(computed)}.get(op.rule, computed)
    integers = [each for each in operands if isinstance(each, DataType) and KINDS[each] in "iu"]
    if not integers or KINDS[computed] not in "fc":
        return computed, result
    # Where integers meet floats, the result is rounded to the floats' type, and not the operands.
    exact = promote_as_numpy([computed, *integers])
    if op.rule is TypeRule.TEST:
        return float64 if float in operands else exact, result
    if op.name in _CANCELLING:
        return exact, result
    return summed_in(computed) if exact is not computed and _is_arithmetic(op) else computed, result


def _as_whole_numbers(op: Elementwise, operands: Sequence[Operand]) -> tuple[Operand, ...]:
    """A comparison of integers with a float as one with an integer, since not every adapter has float64."""
    if len(operands) == 2:
        is_on_right = type(operands[1]) is float
        node, number = operands if is_on_right else operands[::-1]
        if type(number) is float and isinstance(node, Node) and KINDS[node.dtype] in "iu" and abs(number) < 2**53:
            if rounding := _ROUNDINGS.get(op.name):
                whole = rounding(number) if is_on_right else -rounding(-number)
            else:
                whole = int(number) if number.is_integer() else 1 << 64  # No element equals either.
            return (node, whole) if is_on_right else (whole, node)
    return tuple(operands)


def _broadcast_shape(op: Elementwise, nodes: Sequence[Node], dtype: DataType) -> Shape:
    shapes = [node.shape for node in nodes]
    shape = broadcast(shapes)
    if shape is None:
        raise InvalidValueError(f"{op.name} expected shapes that broadcast together, got {describe(nodes)}")
    return shape if shape in shapes else checked_shape(shape, dtype)


def _compare_beyond_range(op: Elementwise, computed: DataType, a: Operand, b: Operand) -> Node | None:
    """The comparison of integers that no one integer type holds, which is exact as in NumPy; else None."""
    if isinstance(a, Node) and isinstance(b, Node):
        if computed is not float64 or "f" in (KINDS[a.dtype], KINDS[b.dtype]):
            return None
        signed, answer = (a, op.numpy(-1, 0)) if KINDS[a.dtype] == "i" else (b, op.numpy(0, -1))
        is_negative = elementwise(ELEMENTWISE["less"], convert(signed, int64), 0)
        unsigned = elementwise(op, convert(a, uint64), convert(b, uint64))
        return elementwise(ELEMENTWISE["where"], is_negative, bool(answer), unsigned)
    node, number = (a, b) if isinstance(a, Node) else (b, a)
    if not isinstance(node, Node) or not isinstance(number, int) or KINDS[computed] not in "iu":
        return None
    limits = np.iinfo(NUMPY_TYPES[computed])
    if limits.min <= number <= limits.max:
        return None
    side = 1 if number > 0 else -1
    return filled(bool(op.numpy(0, side) if node is a else op.numpy(side, 0)), node.shape, bool_, node.device)


def _as_node(operand: Operand, dtype: DataType, device: Device) -> Node:
    return convert(operand, dtype) if isinstance(operand, Node) else scalar(operand, dtype, device)


_scalars: Cache[tuple[object, ...], Node] = shared_cache(_MOST_SCALARS)


def scalar(value: complex, dtype: DataType, device: Device) -> Node:
    """A number as an operand. Equal numbers mostly share a node, so that equal ops on them can be merged."""
    if is_symbol(value):
        if KINDS[dtype] in "iu":
            lifted(NUMPY_TYPES[dtype].type, value)  # It raises if the number does not fit.
        if value.is_open:
            return value.leaf(spec_of((), dtype, device, is_scalar=True))
        value = value.value
    # 0.0 equals -0.0, as a part of a complex number too.
    key = value if value and type(value) is not complex else repr(value), type(value), dtype, id(device)
    if (node := _scalars.get(key)) is None:
        array = quietly(np.array, value, NUMPY_TYPES[dtype])
        node = _scalars.put(key, given(spec_of((), dtype, device, is_scalar=True), array, private=False))
    return node


def with_scalar_nodes(op: Elementwise, operands: Sequence[Operand], device: Device) -> Sequence[Operand]:
    """`operands` with numbers as nodes, so that one plan serves all numbers. Those that decide the plan stay."""
    conditions = 1 if op.rule is TypeRule.SELECT else 0
    operands = _as_whole_numbers(op, operands) if op.rule is TypeRule.TEST else operands
    types = _types_of(op, operands[conditions:])
    if (
        types is None
        or (
            types[0] is not types[1] and op.rule is not TypeRule.TEST
        )  # A node of the wider type would widen the result.
        or (op is _POW and type(operands[1]) is not Node)
        or (conditions and type(operands[0]) is not Node)
    ):
        return operands
    try:
        return [each if isinstance(each, Node) else scalar(each, types[0], device) for each in operands]
    except OverflowError:
        return operands
