"""Losses."""

from math import prod

from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import as_integers, broadcast, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import common_device, convert, describe, filled, summed_exactly_in
from mstensor._ops.labels import checked_labels, signed
from mstensor._ops.normalizing import checked_number, float_type_of, log_softmax, shiftable, widened
from mstensor._ops.reductions import SUM, mean, reduce, total
from mstensor._ops.taking import take
from mstensor._ops.term import Term


def cross_entropy(
    logits: Node, target: Node, weight: Node | None, ignore_index: int, reduction: str, smoothing: float
) -> Node:
    """The negative log-likelihood of labels, or of distributions over the classes."""
    common_device("cross_entropy", [logits, target])
    dtype, axis = float_type_of("cross_entropy", logits, weight), min(len(logits.shape) - 1, 1)
    smoothing = checked_number("cross_entropy", "label_smoothing", smoothing, 0, 1)
    _check(logits, target, weight)
    classes, kept = logits.shape[axis], with_dim(logits.shape, axis, 1)
    along = (classes, *[1] * (len(logits.shape) - axis - 1))
    weights = widened(filled(1, (classes,), dtype, logits.device) if weight is None else weight, dtype).node
    by_class: Term | float = 1.0 if weight is None else Term(reshape(weights, along))
    scores = shiftable(logits, dtype, [axis])

    count: Term | float
    if KINDS[target.dtype] == "f":
        shares = widened(target, dtype)
        shares = shares * (1 - smoothing) + smoothing / classes if smoothing else shares
        surprise = -Term(log_softmax(scores.node, axis))
        losses, count = total(_weighted(surprise, shares * by_class), axis), float(prod(kept))
    else:
        labels = signed(target, kept)
        counts = labels.not_equal(as_integers([ignore_index], "ignore_index")[0])
        chosen = checked_labels("cross_entropy", counts.where(labels, 0).node, classes)
        own_weights = counts.where(Term(take(weights, chosen, 0)), 0)
        # An ignored row may hold anything, and must get a gradient of 0 all the same.
        surprise = -Term(log_softmax(counts.where(scores, 0).node, axis))
        # A selection, since a product would turn the other classes' infinities into NaN.
        is_label = labels.equal(Term(reshape(iota(classes, labels.node.dtype, logits.device), along)))
        losses = _weighted(total(is_label.where(surprise, 0), axis), own_weights * (1 - smoothing))
        if smoothing:
            spread = surprise if isinstance(by_class, float) else _weighted(surprise, by_class)
            losses += counts.where(Term(mean(spread.node, axis, keepdims=True)) * smoothing, 0)
        count = Term(reduce(SUM, own_weights.node, None, keepdims=False))
    each = reshape(losses.node, logits.shape[:axis] + logits.shape[axis + 1 :])
    return _reduced("cross_entropy", Term(each), count, reduction, dtype)


def mse_loss(x: Node, target: Node, weight: Node | None, reduction: str) -> Node:
    """The squared differences. A weighted mean divides by the sum of the weights."""
    dtype = float_type_of("mse_loss", x, target, weight)
    _check_alike("mse_loss", x, target, weight=weight)
    exact = summed_exactly_in(dtype, x, target)
    losses = widened((widened(x, exact) - widened(target, exact)).node, dtype).square()
    if weight is None:
        return _reduced("mse_loss", losses, float(x.size), reduction, dtype)
    weights = convert(weight, losses.node.dtype, x.shape)
    count = Term(reduce(SUM, weights, None, keepdims=False))
    return _reduced("mse_loss", _weighted(losses, Term(weights)), count, reduction, dtype)


def binary_cross_entropy_with_logits(
    logits: Node, target: Node, weight: Node | None, reduction: str, pos_weight: Node | None
) -> Node:
    """The negative log-likelihood of each target, which is a probability, under the sigmoid of its logit."""
    name = "binary_cross_entropy_with_logits"
    dtype = float_type_of(name, logits, target, weight, pos_weight)
    _check_alike(name, logits, target, weight=weight, pos_weight=pos_weight)
    scores, shares = widened(logits, dtype), widened(target, dtype)
    positive = shares if pos_weight is None else shares * widened(pos_weight, dtype)
    losses = _weighted((-scores).logaddexp(0), positive) + _weighted(scores.logaddexp(0), 1 - shares)
    losses = losses if weight is None else _weighted(losses, widened(weight, dtype))
    return _reduced(name, losses, float(logits.size), reduction, dtype)


def _weighted(losses: Term, weights: Term) -> Term:
    """The product, in which a weight of 0 cancels an infinite loss too."""
    return weights.equal(0).logical_and(losses.isinf()).where(0, losses) * weights


def _reduced(name: str, losses: Term, count: Term | float, reduction: str, dtype: DataType) -> Node:
    if reduction not in ("mean", "sum", "none"):
        raise InvalidValueError(f"{name} expected 'mean', 'sum' or 'none' as reduction, got {reduction!r}")
    if reduction != "none":
        losses = Term(reduce(SUM, losses.node, None, keepdims=False))
    return convert((losses / count if reduction == "mean" else losses).node, dtype)


def _check_alike(name: str, x: Node, target: Node, **weights: Node | None) -> None:
    # Shapes (n, 1) and (n,) would broadcast to a loss over all n × n pairs, which nobody means.
    if target.shape != x.shape:
        raise InvalidValueError(f"{name} expected a target of the input's shape {x.shape}, got {describe([target])}")
    for what, weight in weights.items():
        if weight is not None and broadcast([weight.shape, x.shape]) != x.shape:
            raise InvalidValueError(f"{name} expected {what} that broadcasts to {x.shape}, got {describe([weight])}")


def _check(logits: Node, target: Node, weight: Node | None) -> None:
    classes = logits.shape[:2][-1:]
    if classes in ((), (0,)):
        raise InvalidValueError(
            f"cross_entropy expected logits of shape (batch, classes, ...), got {describe([logits])}"
        )
    labels = logits.shape[:1] + logits.shape[2:] if len(logits.shape) > 1 else ()
    if target.shape != {"i": labels, "u": labels, "f": logits.shape}.get(KINDS[target.dtype]):
        raise InvalidValueError(
            f"cross_entropy expected integer labels of shape {labels} or float probabilities of shape {logits.shape}, "
            f"got {describe([target])}"
        )
    if weight is not None and weight.shape != classes:
        raise InvalidValueError(f"cross_entropy expected weight of shape {classes}, got {describe([weight])}")
