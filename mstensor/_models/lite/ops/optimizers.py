"""The ops of a training graph that write constants. A rule gives their new values first, and then its own results.

Lite's optimisers work on flat memory, so the operands of one weight may differ in shape.
"""

import math
from typing import NamedTuple

import numpy as np

from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.normalization import moments, standardized
from mstensor._models.lite.ops.rules import training_rule
from mstensor._models.lite.values import LiteValue, apply, each, reshape, scalar, vector, where


class Positions(NamedTuple):
    rate: int
    gradient: int


OPTIMIZERS = {
    "Adam": Positions(5, 9),
    "AdamWeightDecay": Positions(3, 8),
    "ApplyMomentum": Positions(2, 3),
    "SGD": Positions(2, 1),
}
# The positions of the operands that each op writes.
WRITTEN = {
    "Adam": (0, 1, 2),
    "AdamWeightDecay": (0, 1, 2),
    "ApplyMomentum": (0, 1),
    "Assign": (0,),
    "AssignAdd": (0,),
    "SGD": (0, 3, 5),
    "TrainingBatchNorm": (3, 4),
    "TrainingDropout": (1,),
}


def _like(model: LiteValue, *values: LiteValue) -> list[LiteValue]:
    return [reshape(value, model.lengths()) for value in values]


def _written(node: LiteNode, *changes: tuple[LiteValue, LiteValue]) -> list[LiteValue]:
    """The new values in the shapes and types of the old ones, and then results that carry no value."""
    new = [_like(old, value.cast(old.dtype))[0] for old, value in changes]
    return new + _nothing(node, new[0])


@training_rule("Nothing")
def _nothing(node: LiteNode, context: LiteValue) -> list[LiteValue]:
    return [context.constant([0], np.float32)] * len(node.outputs)


@training_rule("Assign")
def _assign(node: LiteNode, target: LiteValue, value: LiteValue) -> list[LiteValue]:
    return _like(target, value.cast(target.dtype)) * len(node.outputs)


@training_rule("AssignAdd")
def _assign_add(node: LiteNode, target: LiteValue, value: LiteValue) -> list[LiteValue]:
    return _assign(node, target, target + _like(target, value)[0])


@training_rule("ApplyMomentum")
def _momentum(
    node: LiteNode, weight: LiteValue, velocity: LiteValue, rate: LiteValue, gradient: LiteValue, keep: LiteValue
) -> list[LiteValue]:
    (old, gradient), keep = _like(weight, velocity, gradient), scalar(keep)
    new = old * keep + gradient
    direction = new * keep + gradient if node["use_nesterov"] else new
    return _written(node, (weight, weight - direction * scalar(rate)), (velocity, new))


@training_rule("SGD")
def _sgd(
    node: LiteNode,
    weight: LiteValue,
    gradient: LiteValue,
    rate: LiteValue,
    velocity: LiteValue,
    keep: LiteValue,
    is_first: LiteValue,
) -> list[LiteValue]:
    (old, gradient), keep = _like(weight, velocity, gradient), scalar(keep)
    gradient = gradient + weight * node["weight_decay"] if node["weight_decay"] > 0 else gradient
    starts, has_momentum = each("Greater", _first(is_first), 0), each("Greater", keep, 0)
    new = where(starts, gradient, where(has_momentum, old * keep + gradient * (1 - node["dampening"]), old))
    direction = where(has_momentum, new * keep + gradient if node["nesterov"] else new, gradient)
    cleared = each("Min", is_first, 0)
    return _written(node, (weight, weight - direction * scalar(rate)), (velocity, new), (is_first, cleared))


def _first(x: LiteValue) -> LiteValue:
    return apply("Gather", reshape(x, [-1]), x.constant(0, np.int64))


def _adam_moments(
    weight: LiteValue, m: LiteValue, v: LiteValue, beta1: LiteValue, beta2: LiteValue, gradient: LiteValue
) -> list[LiteValue]:
    m, v, gradient = _like(weight, m, v, gradient)
    return [m + (gradient - m) * (1 - beta1), v + (gradient * gradient - v) * (1 - beta2), gradient]


@training_rule("Adam")
def _adam(node: LiteNode, weight: LiteValue, m: LiteValue, v: LiteValue, *others: LiteValue) -> list[LiteValue]:
    power1, power2, rate, beta1, beta2, epsilon = map(scalar, others[:-1])
    mean, square, gradient = _adam_moments(weight, m, v, beta1, beta2, others[-1])
    direction = mean * beta1 + gradient * (1 - beta1) if node["use_nesterov"] else mean
    rate = rate * each("Sqrt", 1 - power2) / (1 - power1)
    return _written(
        node, (weight, weight - direction * rate / (each("Sqrt", square) + epsilon)), (m, mean), (v, square)
    )


@training_rule("AdamWeightDecay")
def _adam_with_decay(
    node: LiteNode, weight: LiteValue, m: LiteValue, v: LiteValue, *others: LiteValue
) -> list[LiteValue]:
    rate, beta1, beta2, epsilon, decay = map(scalar, others[:-1])
    mean, square, _ = _adam_moments(weight, m, v, beta1, beta2, others[-1])
    direction = mean / (each("Sqrt", square) + epsilon) + weight * decay
    return _written(node, (weight, weight - direction * rate), (m, mean), (v, square))


@training_rule("ArePowers")
def _are_powers(node: LiteNode, power1: LiteValue, power2: LiteValue) -> LiteValue:
    return each("And", each("Less", scalar(power1), 1), each("LessOrEqual", scalar(power2), 1))


@training_rule("TrainingBatchNorm")
def _batch_norm(
    node: LiteNode,
    x: LiteValue,
    scale: LiteValue,
    offset: LiteValue,
    old_mean: LiteValue,
    old_variance: LiteValue,
    momentum: LiteValue,
) -> list[LiteValue]:
    """It normalises by the batch's own statistics, and moves the running ones towards them."""
    axes = list(range(x.rank - 1))
    mean, variance = (reshape(each, [-1]) for each in moments(x, axes))
    y = standardized(x, axes, node["epsilon"]) * reshape(scale, [-1]) + reshape(offset, [-1])
    count = scalar(vector(x, [math.prod(x.lengths()[:-1])])).real()
    unbiased = variance if x.rank == 2 else variance * (count / each("Max", count - 1, 1))  # As Lite has it.
    running = [old + (_like(old, new)[0] - old) * momentum for old, new in ((old_mean, mean), (old_variance, unbiased))]
    return [*running, y, scale, offset, mean, variance]
