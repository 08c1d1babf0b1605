"""The rule for quantised tensors, whose elements are codes that only their parameters give a meaning.

An op that only moves or picks elements keeps the parameters. One that would take the codes for real numbers is refused.
Codes meet only codes of the same parameters. Integer arithmetic works on the codes, and gives plain integers.
"""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import numpy as np

from mstensor._base.dtypes import KINDS, NUMPY_TYPES, from_numpy
from mstensor._base.errors import InvalidTypeError
from mstensor._base.records import Quantization, QuantParam
from mstensor._base.shapes import Axes, Shape, checked_axes, with_dim
from mstensor._engine.evaluation import values
from mstensor._ir.mode import mode
from mstensor._ir.node import Node, leaf
from mstensor._ir.op import Elementwise, TypeRule
from mstensor._ir.window import Window, compose, repeated
from mstensor._ops.elementwise import convert

_ARITHMETIC = {"add", "subtract", "multiply", "floor_divide", "remainder", "pow", "negative", "square"}


def refusal(found: str, expected: str = "real values") -> InvalidTypeError:
    """The error for what has no meaning on codes."""
    return InvalidTypeError(
        f"expected {expected}, got {found}: use dequantize(t) for its real values, or t.astype(...) for its bare codes"
    )


def refuse_floats(others: Iterable[object]) -> None:
    """Raise if a float is among the nodes and numbers that an op on codes takes or gives."""
    if any(KINDS[each.dtype] in "fc" if type(each) is Node else isinstance(each, float | complex) for each in others):
        raise refusal("float arithmetic on a quantised tensor")


def of_elementwise(op: Elementwise, operands: Sequence[Any], rank: int) -> Quantization | None:
    """The parameters of an elementwise op's result, of whose operands some are quantised."""
    if op.name in _ARITHMETIC or op.name.startswith("bitwise"):
        common([each for each in operands if _own(each)], rank)
        return None
    if op.rule is TypeRule.SELECT and not _own(operands[0]):
        return common(operands[1:], rank)
    if op.name in ("maximum", "minimum"):
        return common(operands, rank)
    if op.rule is not TypeRule.TEST or op.name == "signbit":
        raise refusal(f"a quantised tensor in {op.name}")
    common(operands, rank)
    return None


def common(operands: Sequence[Any], rank: int) -> Quantization:
    """The parameters that all operands have, once broadcast to `rank`. Data of the codes' own type counts as codes."""
    labelled = [each for each in operands if _own(each)]
    dtype, found = labelled[0].dtype, {_broadcast(each._quantization, rank - each.ndim) for each in labelled}
    if len(found) > 1:
        raise refusal("tensors with different quant_params", "codes that keep their meaning")
    for each in operands:
        is_host = isinstance(each, np.ndarray | np.generic)
        if not (_own(each) or (each.dtype == NUMPY_TYPES[dtype] if is_host else getattr(each, "dtype", None) is dtype)):
            raise refusal("plain numbers", f"codes beside a quantised tensor, from quantize or as {dtype} data")
    return found.pop()


def _own(operand: object) -> Quantization | None:
    return getattr(operand, "_quantization", None)


def _broadcast(quantization: Quantization, new_axes: int) -> Quantization:
    params, axis = quantization
    if axis is None or len(set(params)) == 1:
        return Quantization(params[:1], None)
    return Quantization(params, axis + new_axes)


def refuse_ordering(quantization: Quantization | None, axis: Axes, rank: int) -> None:
    """Codes are in the order of their values only among those of one parameter."""
    if quantization is not None and quantization.axis in checked_axes(axis, rank):
        raise refusal(f"a tensor that is quantised along axis {quantization.axis}", "codes of one scale to compare")


def in_window(window: Window, quantization: Quantization, shape: Shape) -> Quantization:
    """The parameters of what a slice's window shows of a tensor of `shape`."""
    params, axis = quantization
    if axis is None or 0 in window.shape:
        return Quantization(params[:1], None)
    chosen = compose(window, repeated(with_dim((1,) * len(shape), axis, len(params)), shape))
    assert chosen is not None  # A slice moves along the tensor's own axes.
    for at, (dim, stride) in enumerate(zip(chosen.shape, chosen.strides, strict=True)):
        if stride:
            return Quantization(tuple(params[chosen.offset + stride * each] for each in range(dim)), at)
    return Quantization((params[chosen.offset],), None)


def reshaped(quantization: Quantization, old: Shape, new: Shape) -> Quantization:
    """The parameters under another shape. A resized tensor keeps them if it keeps their axis."""
    params, axis = quantization
    if axis is None or not prod(new):
        return Quantization(params[:1], None)
    if prod(old) != prod(new) and (len(old), old[axis : axis + 1]) == (len(new), new[axis : axis + 1]):
        return quantization
    run = prod(old[axis + 1 :])  # So many elements in a row have one parameter.
    for at, dim in enumerate(new if prod(old) == prod(new) else ()):
        inner = prod(new[at + 1 :])
        if run % inner == 0 and dim * inner % (run * len(params)) == 0:
            turn = tuple(each for each in params for _ in range(run // inner))
            return Quantization(turn * (dim // len(turn)), at)
    raise _spread_out()


def moved(build: Callable[..., Node], sources: Sequence[tuple[Quantization | None, Node]]) -> Quantization:
    """The parameters of `build(*nodes)`, which only moves elements. It is run again on each element's parameter."""
    places: dict[QuantParam, int] = {}
    for quantization, node in sources:
        if quantization is None or (node.dtype, _bits(quantization)) != (sources[0][1].dtype, _bits(sources[0][0])):
            raise refusal("a quantised tensor beside one that is not, or has other bits", "tensors of one kind to join")
        places.update({each: len(places) + at for at, each in enumerate(set(quantization.params) - places.keys())})
    params = list(places)
    if len(params) == 1:
        return Quantization((params[0],), None)

    def numbered(quantization: Quantization, like: Node) -> Node:
        numbers = np.array([places[each] for each in quantization.params], np.min_scalar_type(len(params)))
        numbers = numbers.reshape([-1 if axis == quantization.axis else 1 for axis in range(len(like.shape))])
        node = leaf(like.device.upload(numbers), numbers.shape, from_numpy(numbers.dtype), like.device)
        return convert(node, node.dtype, like.shape)

    with mode.set(lazy=False, recording=False):
        (result,) = values([build(*[numbered(each, node) for each, node in sources if each is not None])])
    found = result.device.host(result)
    if not found.size or (found == found.flat[0]).all():
        return Quantization((params[found.flat[0] if found.size else 0],), None)
    for axis in range(found.ndim):
        line = found[tuple(slice(None if each == axis else 1) for each in range(found.ndim))]
        if (found == line).all():
            return Quantization(tuple(params[each] for each in line.ravel().tolist()), axis)
    raise _spread_out()


def _bits(quantization: Quantization | None) -> int | None:
    return quantization and quantization.params[0].num_bits


def _spread_out() -> InvalidTypeError:
    return refusal("one whose parameters would differ along several", "a result that is quantised along one axis")
