"""Class labels, and the loss of predicting them."""

from math import prod
from numbers import Integral

from mstensor._base.dtypes import KINDS, int32, int64, uint64
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Shape, as_integers, checked_shape, with_dim
from mstensor._ir.node import Node, reshape
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.normalizing import checked_number, float_type_of, log_softmax, widened
from mstensor._ops.reductions import SUM, mean, reduce, total
from mstensor._ops.taking import take
from mstensor._ops.term import Term


def _signed(labels: Node, shape: Shape) -> Term:
    """In 32 bits if they fit, since not every adapter computes in 64."""
    return Term(
        convert(reshape(labels, shape), promote([labels.dtype, int32]) if labels.dtype is not uint64 else int64)
    )


def _by_label(table: Node, labels: Term) -> Term:
    """Each label's entry. `take` refuses a label that has none, once negative ones are out of its reach too."""
    return Term(take(table, labels.less(0).where(labels - table.size, labels).node, 0))


def one_hot(labels: Node, classes: int) -> Node:
    """A new last axis with 1 at each label, and 0 elsewhere."""
    if KINDS[labels.dtype] not in "iu":
        raise InvalidTypeError(f"one_hot expected integer labels, got {describe([labels])}")
    if not isinstance(classes, Integral) or classes < 1:
        raise InvalidValueError(f"one_hot expected -1 or a positive integer as num_classes, got {classes!r}")
    checked_shape((*labels.shape, classes), int64)
    column = _signed(labels, (*labels.shape, 1))
    numbers = iota(classes, column.node.dtype, labels.device)
    checked = _by_label(numbers, column)
    return convert(checked.equal(Term(numbers)).node, int64)


def cross_entropy(
    logits: Node, target: Node, weight: Node | None, ignore_index: int, reduction: str, smoothing: float
) -> Node:
    """The negative log-likelihood of labels, or of distributions over the classes."""
    common_device("cross_entropy", [logits, target])
    dtype, axis = float_type_of("cross_entropy", logits, weight), min(len(logits.shape) - 1, 1)
    smoothing = checked_number("cross_entropy", "label_smoothing", smoothing, 0, 1)
    _check(logits, target, weight, reduction)
    classes, kept = logits.shape[axis], with_dim(logits.shape, axis, 1)
    along = (classes, *[1] * (len(logits.shape) - axis - 1))
    weights = widened(filled(1, (classes,), dtype, logits.device) if weight is None else weight, dtype).node
    surprise = -Term(log_softmax(widened(logits, dtype).node, axis))
    if weight is not None:
        surprise *= Term(reshape(weights, along))

    count: Term | float
    if KINDS[target.dtype] == "f":
        shares = widened(target, dtype)
        shares = shares * (1 - smoothing) + smoothing / classes if smoothing else shares
        losses, count = total(surprise * shares, axis), float(prod(kept))
    else:
        labels = _signed(target, kept)
        counts = labels.not_equal(as_integers([ignore_index], "ignore_index")[0])
        own_weights = counts.where(_by_label(weights, counts.where(labels, 0)), 0)
        # A selection, since a product would turn the other classes' infinities into NaN.
        is_label = labels.equal(Term(reshape(iota(classes, labels.node.dtype, logits.device), along)))
        losses = total(is_label.where(surprise, 0), axis)
        if smoothing:
            losses = losses * (1 - smoothing) + Term(mean(surprise.node, axis, keepdims=True)) * smoothing
        # Going by the weight makes the loss depend on the check of the labels.
        losses = own_weights.equal(0).where(counts.where(losses, 0), losses)
        count = Term(reduce(SUM, own_weights.node, None, keepdims=False))

    if reduction == "none":
        return convert(reshape(losses.node, logits.shape[:axis] + logits.shape[axis + 1 :]), dtype)
    result = Term(reduce(SUM, losses.node, None, keepdims=False))
    return convert((result / count if reduction == "mean" else result).node, dtype)


def _check(logits: Node, target: Node, weight: Node | None, reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise InvalidValueError(f"cross_entropy expected 'mean', 'sum' or 'none' as reduction, got {reduction!r}")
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
