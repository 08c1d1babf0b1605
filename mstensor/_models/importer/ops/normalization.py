"""Normalisations."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod, sqrt

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_axis, reshaped
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.ops.windows import STILL, slides_of
from mstensor._models.importer.rules import MICROSOFT, Ints, Limits, RuleContext, rule
from mstensor._ops.elementwise import convert, describe, filled
from mstensor._ops.movement import broadcast_to
from mstensor._ops.normalizing import batch_norm, widened
from mstensor._ops.norms import vector_norm
from mstensor._ops.pooling import SUM_POOL
from mstensor._ops.pooling import _pooled as pooled
from mstensor._ops.reductions import mean
from mstensor._ops.standardizing import standardised
from mstensor._ops.statistics import centred
from mstensor._ops.term import Term


def _standardised(x: Node, axes: Sequence[int], epsilon: float, is_centred: bool = True) -> tuple[Term, Term]:
    """`x` over its deviation on some axes, and the inverse of that deviation."""
    values, _, inverse = standardised(widened(x, x.dtype), axes, epsilon, is_centred)
    return values, inverse


def _scaled(x: Term, scale: Node, bias: Node | None, dtype: DataType) -> Node:
    for each in filter(None, (scale, bias)):
        broadcast_to(each, x.node.shape)
    result = x * widened(scale, scale.dtype)
    return convert((result if bias is None else result + widened(bias, bias.dtype)).node, dtype)


def _by_channel(values: Node, x: Node) -> Node:
    if values.shape != x.shape[1:2]:
        raise InvalidValueError(f"expected one number for each channel of {describe([x])}, got {values.shape}")
    return reshape(values, (values.size, *[1] * (len(x.shape) - 2)))


def _last_axes(x: Node, axis: int) -> Ints:
    return tuple(range(checked_axis(axis, len(x.shape)), len(x.shape)))


@rule("BatchNormalization", limits=Limits(3, values={"spatial": [1]}))
def _batch_norm(
    context: RuleContext,
    x: Node,
    scale: Node,
    bias: Node,
    running_mean: Node,
    running_variance: Node,
    *,
    epsilon: float = 1e-5,
    is_test: int = 1,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Node | tuple[Node, ...]:
    pictures = x if len(x.shape) > 1 else reshape(x, (x.size, 1))
    if not (training_mode if context.opset >= 14 else any(context.outputs[1:])):
        return reshape(batch_norm(pictures, running_mean, running_variance, scale, bias, epsilon), x.shape)
    values, axes = widened(pictures, x.dtype), (0, *range(2, len(x.shape)))
    result, spread, _ = standardised(values, axes, epsilon)
    centre, variance = mean(values.node, axes, False), reshape(spread.node, pictures.shape[1:2])
    running = (
        convert((Term(old) * momentum + Term(new) * (1 - momentum)).node, old.dtype)
        for old, new in ((running_mean, centre), (running_variance, variance))
    )
    return reshape(
        _scaled(result, _by_channel(scale, pictures), _by_channel(bias, pictures), x.dtype), x.shape
    ), *running


@rule("InstanceNormalization")
def _instance_norm(x: Node, scale: Node, bias: Node, *, epsilon: float = 1e-5) -> Node:
    result, _ = _standardised(x, range(2, len(x.shape)), epsilon)
    return _scaled(result, _by_channel(scale, x), _by_channel(bias, x), x.dtype)


@rule("GroupNormalization")
def _group_norm(
    context: RuleContext,
    x: Node,
    scale: Node,
    bias: Node,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Node:
    size = x.shape[1] // num_groups * prod(x.shape[2:])
    groups = reshape(x, reshaped(x.shape, (x.shape[0], num_groups, size), x.dtype))
    result, _ = _standardised(groups, [2], epsilon)
    if context.opset < 21:  # There the scale and the bias have one number for each group.
        return reshape(_scaled(result, _by_channel(scale, groups), _by_channel(bias, groups), x.dtype), x.shape)
    return _scaled(Term(reshape(result.node, x.shape)), _by_channel(scale, x), _by_channel(bias, x), x.dtype)


@rule("LayerNormalization")
def layer_norm(
    x: Node, scale: Node, bias: Node | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Node, ...]:
    """The result, the mean, and the inverse of the deviation."""
    axes = _last_axes(x, axis)
    result, inverse = _standardised(x, axes, epsilon)
    statistics = mean(widened(x, x.dtype).node, axes, keepdims=True), inverse.node
    return _scaled(result, scale, bias, x.dtype), *(convert(each, TYPES[stash_type]) for each in statistics)


@rule("RMSNormalization", "SimplifiedLayerNormalization")
def _rms_norm(x: Node, scale: Node, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> tuple[Node, Node]:
    result, inverse = _standardised(x, _last_axes(x, axis), epsilon, is_centred=False)
    return _scaled(result, scale, None, scale.dtype), convert(inverse.node, TYPES[stash_type])


def _with_skip(x: Node, skip: Node, bias: Node | None) -> Node:
    total = widened(x, x.dtype) + widened(broadcast_to(skip, x.shape), x.dtype)
    return (total if bias is None else total + widened(bias, x.dtype)).node


@rule("SkipLayerNormalization", domain=MICROSOFT)
def _skip_layer_norm(
    x: Node, skip: Node, gamma: Node, beta: Node | None = None, bias: Node | None = None, *, epsilon: float = 1e-12
) -> tuple[Node, ...]:
    total = _with_skip(x, skip, bias)
    result, centre, inverse = layer_norm(total, gamma, beta, epsilon=epsilon)
    return convert(result, x.dtype), centre, inverse, convert(total, x.dtype)


@rule("SkipSimplifiedLayerNormalization", domain=MICROSOFT)
def _skip_rms_norm(
    x: Node, skip: Node, gamma: Node, bias: Node | None = None, *, epsilon: float = 1e-12
) -> tuple[Node, ...]:
    total = _with_skip(x, skip, bias)
    result, inverse = _rms_norm(total, gamma, epsilon=epsilon)
    return convert(result, x.dtype), filled(0, inverse.shape, float32, x.device), inverse, convert(total, x.dtype)


@rule("MeanVarianceNormalization")
def _mean_variance_norm(x: Node, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Node:
    values = centred(widened(x, x.dtype), axes or None)
    norm = vector_norm(values.node, axes or None, True, 2)
    return convert((values / (Term(norm) / sqrt(x.size // max(norm.size, 1)) + epsilon)).node, x.dtype)


@rule("LpNormalization")
def _unit_norm(x: Node, *, axis: int = -1, p: int = 2) -> Node:
    values = widened(x, x.dtype)
    norm = Term(vector_norm(values.node, axis, True, p))
    return convert((values / norm.equal(0).where(1, norm)).node, x.dtype)


@rule("LRN")
def _local_response_norm(x: Node, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Node:
    if not x.size:
        return x
    area = x.shape[1], prod(x.shape[2:])
    values = Term(reshape(convert(x, summed_in(x.dtype)), (1, x.shape[0], *area)))
    (slide,) = slides_of((size,), None, None, ((size - 1) // 2,))
    sums = Term(pooled(SUM_POOL, values.square().node, (slide, STILL), area))
    return reshape(convert((values / (sums * (alpha / size) + bias).pow(beta)).node, x.dtype), x.shape)
