"""Activations and normalisations. They are composed, so the planner fuses them and their gradients follow."""

from collections.abc import Sequence
from math import inf, pi, sqrt
from numbers import Real

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, float32, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Axes, Shape, ShapeLike, as_integers, checked_axes
from mstensor._ir.node import Node, reshape
from mstensor._ops.elementwise import common_device, convert, describe
from mstensor._ops.movement import stop_gradient
from mstensor._ops.reductions import MAX, mean, reduce, total
from mstensor._ops.statistics import centred
from mstensor._ops.term import Term


def float_type_of(name: str, *operands: Node | None) -> DataType:
    """The type of a real-valued result of the operands that are given. Integers and bools give float32."""
    nodes = [each for each in operands if each is not None]
    common_device(name, nodes)
    dtype = promote([each.dtype for each in nodes])
    if KINDS[dtype] not in "biuf":
        raise InvalidTypeError(f"{name} expected real numbers, got {describe(nodes)}")
    return dtype if KINDS[dtype] == "f" else float32


def widened(x: Node, dtype: DataType) -> Term:
    """`x` in the type that a result of `dtype` is computed in."""
    return Term(convert(x, summed_in(dtype)))


def checked_number(name: str, what: str, value: float, low: float = -inf, high: float = inf) -> float:
    """A setting that is a number within bounds."""
    if not isinstance(value, Real) or not low <= value <= high:
        raise InvalidValueError(f"{name} expected a number from {low} to {high} as {what}, got {value!r}")
    return float(value)


def peak(term: Term, axes: Sequence[int]) -> Term:
    """What to subtract so that no exponential overflows. It cancels out, so it needs no gradient."""
    if not term.node.size:
        return total(term, axes)
    largest = Term(stop_gradient(reduce(MAX, term.node, axes, keepdims=True)))
    return largest.isinf().where(0, largest)


def logsumexp(x: Node, axis: Axes, keepdims: bool) -> Node:
    """The logarithm of the sum of exponentials over some axes."""
    dtype, axes = float_type_of("logsumexp", x), checked_axes(axis, len(x.shape))
    values = widened(x, dtype)
    shift = peak(values, axes)
    result = convert((total((values - shift).exp(), axes).log() + shift).node, dtype)
    return result if keepdims else reshape(result, tuple(dim for at, dim in enumerate(x.shape) if at not in axes))


def log_softmax(x: Node, axis: Axes) -> Node:
    """The logarithm of softmax, which stays finite where softmax rounds to 0."""
    dtype, axes = float_type_of("log_softmax", x), checked_axes(axis, len(x.shape))
    values = widened(x, dtype)
    shifted = values - peak(values, axes)
    return convert((shifted - total(shifted.exp(), axes).log()).node, dtype)


def gelu(x: Node, approximate: str) -> Node:
    """Each element times the normal distribution's share below it."""
    dtype = float_type_of("gelu", x)
    values = widened(x, dtype)
    if approximate == "none":
        share = (values * sqrt(0.5)).erf() * 0.5 + 0.5
    elif approximate == "tanh":
        # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
        share = ((values.square() * 0.044715 + 1) * values * sqrt(8 / pi)).sigmoid()
    else:
        raise InvalidValueError(f"gelu expected 'none' or 'tanh' as approximate, got {approximate!r}")
    return convert((values * share).node, dtype)


def silu(x: Node) -> Node:
    """Each element times its sigmoid."""
    dtype = float_type_of("silu", x)
    values = widened(x, dtype)
    return convert((values * values.sigmoid()).node, dtype)


def batch_norm(x: Node, centre: Node, variance: Node, weight: Node | None, bias: Node | None, eps: float) -> Node:
    """Each channel standardised by given statistics, then scaled and shifted."""
    dtype = float_type_of("batch_norm", x, centre, variance, weight, bias)
    if len(x.shape) < 2:
        raise InvalidValueError(f"batch_norm expected a shape of (batch, channels, ...), got {describe([x])}")
    _check_shapes("batch_norm", x, x.shape[1:2], running_mean=centre, running_var=variance, weight=weight, bias=bias)

    def by_channel(node: Node) -> Term:
        return widened(reshape(node, (node.size, *[1] * (len(x.shape) - 2))), dtype)

    deviation = (by_channel(variance) + checked_number("batch_norm", "eps", eps, 0)).sqrt()
    result = (widened(x, dtype) - by_channel(centre)) * ((1 if weight is None else by_channel(weight)) / deviation)
    return convert((result if bias is None else result + by_channel(bias)).node, _own_type(x, dtype))


def layer_norm(x: Node, normalized_shape: ShapeLike, weight: Node | None, bias: Node | None, eps: float) -> Node:
    """The last axes standardised by their own statistics, then scaled and shifted."""
    dtype, shape = float_type_of("layer_norm", x, weight, bias), as_integers(normalized_shape, "normalized_shape")
    if not shape or x.shape[-len(shape) :] != shape:
        raise InvalidValueError(f"layer_norm expected a shape that ends in {shape}, got {describe([x])}")
    _check_shapes("layer_norm", x, shape, weight=weight, bias=bias)
    axes = range(-len(shape), 0)
    deviations = centred(widened(x, dtype), axes)
    variance = Term(mean(deviations.square().node, axes, keepdims=True))
    result = deviations * (1 / (variance + checked_number("layer_norm", "eps", eps, 0)).sqrt())
    result = result if weight is None else result * widened(weight, dtype)
    return convert((result if bias is None else result + widened(bias, dtype)).node, _own_type(x, dtype))


def _own_type(x: Node, dtype: DataType) -> DataType:
    """Half-precision networks keep their norms' parameters in float32, which must not widen the activations."""
    return x.dtype if KINDS[x.dtype] == "f" else dtype


def _check_shapes(name: str, x: Node, shape: Shape, **operands: Node | None) -> None:
    for what, node in operands.items():
        if node is not None and node.shape != shape:
            raise InvalidValueError(f"{name} expected {what} of shape {shape} for {describe([x])}, got {node.shape}")
