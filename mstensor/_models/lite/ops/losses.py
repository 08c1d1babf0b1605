"""The losses of a training graph, and their gradients."""

import math

import numpy as np

from mstensor._models.lite.graph import LiteNode
from mstensor._models.lite.ops.activations import clip
from mstensor._models.lite.ops.reductions import reduced
from mstensor._models.lite.ops.rules import check_shape, chosen, training_rule
from mstensor._models.lite.values import LiteValue, apply, counting, each, reshape, scalar, unsqueeze, vector, where

_TINY = 1e-12  # What Lite adds to a probability.


def _total(x: LiteValue) -> LiteValue:
    return reduced("ReduceSum", reshape(x, [-1]), [0])


def _count(x: LiteValue) -> LiteValue:
    return scalar(vector(x, [math.prod(x.lengths())])).real()


def _is_label(scores: LiteValue, labels: LiteValue) -> LiteValue:
    """For each row of `scores`, which class is its label."""
    column = reshape(labels, [scores.of_rank(2).length(0), 1]).cast(np.int64)
    return each("Equal", column, counting(scores, scores.length(1)))


@training_rule("AreLabels")
def _are_labels(node: LiteNode, scores: LiteValue, labels: LiteValue) -> LiteValue:
    """Whether they all name a class, then the last class, and the label to blame."""
    labels, count = reshape(labels, [-1]).cast(np.int64), vector(scores, [scores.length(-1)])
    least, most = (reduced(op, labels, [0]) for op in ("ReduceMin", "ReduceMax"))
    is_negative = each("Less", least, 0)
    holds = each("And", each("GreaterOrEqual", least, 0), each("Less", most, count))
    return vector(scores, [holds.cast(np.int64), count - 1, where(is_negative, least, most)])


@training_rule("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(node: LiteNode, logits: LiteValue, labels: LiteValue) -> LiteValue:
    is_label = _is_label(logits, labels)
    if node["is_grad"]:
        return (apply("Softmax", logits, axis=1) - is_label.real()) / _count(labels)
    return -_total(where(is_label, apply("LogSoftmax", logits, axis=1), 0)) / _count(labels)


@training_rule("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(node: LiteNode, logits: LiteValue, labels: LiteValue) -> list[LiteValue]:
    check_shape("labels", labels, logits.of_rank(2).shape)
    terms = where(each("Equal", labels, 0), 0, labels * apply("LogSoftmax", logits, axis=1))
    return [-reduced("ReduceSum", terms, [1]), apply("Softmax", logits, axis=1) - labels]


def _label_weights(scores: LiteValue, labels: LiteValue, weights: LiteValue) -> LiteValue:
    return where(_is_label(scores, labels), weights, 0)


@training_rule("NLLLoss")
def _likelihood(node: LiteNode, scores: LiteValue, labels: LiteValue, weights: LiteValue) -> list[LiteValue]:
    picked = _label_weights(scores, labels, weights)
    losses = -reshape(reduced("ReduceSum", where(each("Equal", picked, 0), 0, scores * picked), [1]), [-1])
    loss, weight = scalar(_total(losses)), scalar(_total(picked))
    return [chosen(node, "reduction", {"NONE": losses, "REDUCTION_SUM": loss, "MEAN": loss / weight}), weight]


@training_rule("NLLLossGrad")
def _likelihood_gradient(
    node: LiteNode, scores: LiteValue, dy: LiteValue, labels: LiteValue, weights: LiteValue, weight: LiteValue
) -> LiteValue:
    gradient = -_label_weights(scores, labels, weights) * unsqueeze(reshape(dy, [-1]), [1])
    return gradient / scalar(weight) if node["reduction"] == "MEAN" else gradient


@training_rule("SigmoidCrossEntropyWithLogits")
def _sigmoid_cross_entropy(node: LiteNode, logits: LiteValue, labels: LiteValue) -> LiteValue:
    return each("Relu", logits) - logits * labels + each("Softplus", -each("Abs", logits))


@training_rule("SigmoidCrossEntropyWithLogitsGrad")
def _sigmoid_cross_entropy_gradient(node: LiteNode, logits: LiteValue, labels: LiteValue, dy: LiteValue) -> LiteValue:
    return (each("Sigmoid", logits) - labels) * dy


@training_rule("BinaryCrossEntropy")
def _binary_cross_entropy(
    node: LiteNode, p: LiteValue, labels: LiteValue, weights: LiteValue | None = None
) -> LiteValue:
    losses = -(labels * each("Log", p + _TINY) + (1 - labels) * each("Log", 1 - p + _TINY))
    losses = losses * weights if weights else losses
    return chosen(
        node, "reduction", {"NONE": losses, "REDUCTION_SUM": _total(losses), "MEAN": _total(losses) / _count(p)}
    )


@training_rule("BinaryCrossEntropyGrad")
def _binary_cross_entropy_gradient(
    node: LiteNode, p: LiteValue, labels: LiteValue, dy: LiteValue, weights: LiteValue | None = None
) -> LiteValue:
    gradient = (p - labels) / each("Max", p * (1 - p), _TINY) * dy
    gradient = gradient * weights if weights else gradient
    return gradient / _count(p) if node["reduction"] == "MEAN" else gradient


@training_rule("SmoothL1Loss")
def _smooth_l1(node: LiteNode, x: LiteValue, target: LiteValue) -> LiteValue:
    distance, beta = each("Abs", x - target), node["beta"]
    return where(each("Less", distance, beta), distance * distance * 0.5 / beta, distance - 0.5 * beta)


@training_rule("SmoothL1LossGrad")
def _smooth_l1_gradient(node: LiteNode, x: LiteValue, target: LiteValue, dy: LiteValue) -> LiteValue:
    return (clip((x - target) / node["beta"], -1, 1) if node["beta"] else each("Sign", x - target)) * dy
