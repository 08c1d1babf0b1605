"""Activations and normalisations. They are composed, so the planner fuses them and their gradients follow."""

from collections.abc import Callable, Sequence
from math import inf, pi, prod, sqrt
from numbers import Integral, Real

import numpy as np

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, float32, float64, summed_in
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Axes, Shape, ShapeLike, as_integers, checked_axes
from mstensor._ir.node import Node, reshape
from mstensor._ops.elementwise import common_device, convert, describe, has_wide_integers, summed_exactly_in
from mstensor._ops.movement import stop_gradient
from mstensor._ops.reductions import MAX, mean, reduce, total
from mstensor._ops.standardizing import standardised
from mstensor._ops.term import Term

_SATURATED = 1000.0  # Past this, sigmoid is 0 or 1 in every float type.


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


def shiftable(x: Node, dtype: DataType, axes: Sequence[int]) -> Term:
    """`widened` for an op that no shift along some axes changes. Close integers such as timestamps stay apart."""
    if has_wide_integers(x):
        exact = Term(convert(x, float64))
        x = (exact - peak(exact, axes)).node
    return widened(x, dtype)


def checked_number(name: str, what: str, value: float, low: float = -inf, high: float = inf) -> float:
    """A setting that is a number within bounds."""
    if not isinstance(value, Real) or not low <= value <= high:
        raise InvalidValueError(f"{name} expected a number from {low} to {high} as {what}, got {value!r}")
    return float(value)


def peak(term: Term, axes: Sequence[int]) -> Term:
    """What to subtract so that no exponential overflows. It cancels out, so it needs no gradient."""
    return Term(stop_gradient(_largest(term, axes).node))


def _largest(term: Term, axes: Sequence[int]) -> Term:
    if not term.node.size:
        return total(term, axes)
    largest = Term(reduce(MAX, term.node, axes, keepdims=True))
    return largest.isinf().where(0, largest)


def _log_total(shifted: Term, axes: Sequence[int]) -> Term:
    """The log of the sum of exponentials. The peak's own 1 stays out of the sum, where it would drown small terms."""
    is_peak = Term(convert(shifted.equal(0).node, shifted.node.dtype))
    return (total(shifted.exp() - is_peak, axes) + (total(is_peak, axes) - 1)).log1p()


def logsumexp(x: Node, axis: Axes, keepdims: bool) -> Node:
    """The logarithm of the sum of exponentials over some axes."""
    dtype, axes = float_type_of("logsumexp", x), checked_axes(axis, len(x.shape))
    values = widened(x, dtype)
    shift = peak(values, axes)
    result = convert((_log_total(values - shift, axes) + shift).node, dtype)
    return result if keepdims else reshape(result, tuple(dim for at, dim in enumerate(x.shape) if at not in axes))


def log_softmax(x: Node, axis: Axes) -> Node:
    """The logarithm of softmax, which stays finite where softmax rounds to 0."""
    dtype, axes = float_type_of("log_softmax", x), checked_axes(axis, len(x.shape))
    values = shiftable(x, dtype, axes)
    # The peak's gradient gives the largest element the small terms that its own 1 drowned.
    shifted = values - _largest(values, axes)
    return convert((shifted - _log_total(shifted, axes)).node, dtype)


def gelu(x: Node, approximate: str) -> Node:
    """Each element times the normal distribution's share below it."""
    if approximate == "none":
        return _gated("gelu", x, lambda values: (values * sqrt(0.5)).erf() * 0.5 + 0.5)
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
        return _gated("gelu", x, lambda values: ((values.square() * 0.044715 + 1) * values * sqrt(8 / pi)).sigmoid())
    raise InvalidValueError(f"gelu expected 'none' or 'tanh' as approximate, got {approximate!r}")


def silu(x: Node) -> Node:
    """Each element times its sigmoid."""
    return _gated("silu", x, lambda values: values.sigmoid())


def _gated(name: str, x: Node, gate: Callable[[Term], Term]) -> Node:
    """`x * gate(x)`. Where the gate is 0 or 1 its operand is held still, or the limits would be 0 times infinity."""
    dtype = float_type_of(name, x)
    values = widened(x, dtype)
    values = values.less(-_SATURATED).where(-_SATURATED, values)
    return convert((values * gate(values.greater(_SATURATED).where(_SATURATED, values))).node, dtype)


def batch_norm(x: Node, centre: Node, variance: Node, weight: Node | None, bias: Node | None, eps: float) -> Node:
    """Each channel standardised by given statistics, then scaled and shifted."""
    dtype = float_type_of("batch_norm", x, centre, variance, weight, bias)
    _check_channels("batch_norm", x, running_mean=centre, running_var=variance, weight=weight, bias=bias)
    deviation = (_by_channel(variance, x, dtype) + checked_number("batch_norm", "eps", eps, 0)).sqrt()
    factor = (1 if weight is None else _by_channel(weight, x, dtype)) / deviation
    exact = summed_exactly_in(dtype, x, centre)
    result = widened((widened(x, exact) - _by_channel(centre, x, exact)).node, dtype) * factor
    return convert((result if bias is None else result + _by_channel(bias, x, dtype)).node, _own_type(x, dtype))


# These four take `standardised`'s `is_scaled`, and their last result is its `inverse`.


def batch_norm_training(
    x: Node,
    centre: Node | None,
    variance: Node | None,
    weight: Node | None,
    bias: Node | None,
    momentum: float,
    eps: float,
    is_scaled: bool,
) -> list[Node]:
    """`batch_norm` by the batch's own statistics, and then the next value of each running statistic that is given."""
    float_type_of("batch_norm", x, centre, variance)
    _check_channels("batch_norm", x, running_mean=centre, running_var=variance, weight=weight, bias=bias)
    momentum, count = checked_number("batch_norm", "momentum", momentum, 0, 1), x.size // max(x.shape[1], 1)
    if count < 2:
        raise InvalidValueError(
            f"batch_norm expected 2 or more values of each channel to train on, got {describe([x])}"
        )
    dtype = summed_in(float_type_of("batch_norm", x, weight, bias))
    values, axes = widened(x, summed_exactly_in(dtype, x)), (0, *range(2, len(x.shape)))
    found = standardised(values, axes, checked_number("batch_norm", "eps", eps, 0), is_scaled=is_scaled)
    result = widened(found.values.node, dtype)
    result = result if weight is None else result * _by_channel(weight, x, dtype)
    results = [convert((result if bias is None else result + _by_channel(bias, x, dtype)).node, _own_type(x, dtype))]
    own_centre, own_variance = mean(values.node, axes, keepdims=False), reshape(found.variance.node, x.shape[1:2])
    for running, own, unbiasing in (centre, own_centre, 1), (variance, own_variance, count / (count - 1)):
        if running is not None:
            blend = Term(convert(running, own.dtype)) * (1 - momentum) + Term(own) * (momentum * unbiasing)
            results.append(stop_gradient(convert(blend.node, running.dtype)))
    return [*results, found.inverse.node]


def group_norm(x: Node, groups: int, weight: Node | None, bias: Node | None, eps: float, is_scaled: bool) -> list[Node]:
    """Each group of channels of each example standardised, then each channel scaled and shifted."""
    dtype = float_type_of("group_norm", x, weight, bias)
    _check_channels("group_norm", x, weight=weight, bias=bias)
    if not isinstance(groups, Integral) or groups < 1 or x.shape[1] % groups:
        raise InvalidValueError(
            f"group_norm expected num_groups that divides the {x.shape[1]} channels, got {groups!r}"
        )
    grouped = reshape(x, (x.shape[0], int(groups), prod(x.shape[1:]) // int(groups)))
    eps = checked_number("group_norm", "eps", eps, 0)
    result, _, inverse = standardised(shiftable(grouped, dtype, [2]), [2], eps, is_scaled=is_scaled)
    result = Term(reshape(result.node, x.shape))
    result = result if weight is None else result * _by_channel(weight, x, dtype)
    return [
        convert((result if bias is None else result + _by_channel(bias, x, dtype)).node, _own_type(x, dtype)),
        inverse.node,
    ]


def layer_norm(
    x: Node, normalized_shape: ShapeLike, weight: Node | None, bias: Node | None, eps: float, is_scaled: bool
) -> list[Node]:
    """The last axes standardised by their own statistics, then scaled and shifted."""
    dtype = float_type_of("layer_norm", x, weight, bias)
    axes = _last_axes("layer_norm", x, normalized_shape, weight=weight, bias=bias)
    eps = checked_number("layer_norm", "eps", eps, 0)
    result, _, inverse = standardised(shiftable(x, dtype, axes), axes, eps, is_scaled=is_scaled)
    result = result if weight is None else result * widened(weight, dtype)
    return [
        convert((result if bias is None else result + widened(bias, dtype)).node, _own_type(x, dtype)),
        inverse.node,
    ]


def rms_norm(
    x: Node, normalized_shape: ShapeLike, weight: Node | None, eps: float | None, is_scaled: bool
) -> list[Node]:
    """The last axes divided by their root mean square, then scaled. `eps` defaults to the computing type's own."""
    dtype = float_type_of("rms_norm", x, weight)
    axes = _last_axes("rms_norm", x, normalized_shape, weight=weight)
    eps = float(np.finfo(NUMPY_TYPES[summed_in(dtype)]).eps) if eps is None else eps
    eps = checked_number("rms_norm", "eps", eps, 0)
    result, _, inverse = standardised(widened(x, dtype), axes, eps, is_centred=False, is_scaled=is_scaled)
    return [
        convert((result if weight is None else result * widened(weight, dtype)).node, _own_type(x, dtype)),
        inverse.node,
    ]


def _by_channel(vector: Node, x: Node, dtype: DataType) -> Term:
    return widened(reshape(vector, (vector.size, *[1] * (len(x.shape) - 2))), dtype)


def _last_axes(name: str, x: Node, normalized_shape: ShapeLike, **operands: Node | None) -> range:
    shape = as_integers(normalized_shape, "normalized_shape")
    if not shape or x.shape[-len(shape) :] != shape:
        raise InvalidValueError(f"{name} expected a shape that ends in {shape}, got {describe([x])}")
    _check_shapes(name, x, shape, **operands)
    return range(-len(shape), 0)


def _check_channels(name: str, x: Node, **operands: Node | None) -> None:
    if len(x.shape) < 2:
        raise InvalidValueError(f"{name} expected a shape of (batch, channels, ...), got {describe([x])}")
    _check_shapes(name, x, x.shape[1:2], **operands)


def _own_type(x: Node, dtype: DataType) -> DataType:
    """Half-precision networks keep their norms' parameters in float32, which must not widen the activations."""
    return x.dtype if KINDS[x.dtype] == "f" else dtype


def _check_shapes(name: str, x: Node, shape: Shape, **operands: Node | None) -> None:
    for what, node in operands.items():
        if node is not None and node.shape != shape:
            raise InvalidValueError(f"{name} expected {what} of shape {shape} for {describe([x])}, got {node.shape}")
