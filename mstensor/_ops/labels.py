"""Labels: integers from 0 that name classes, tokens or bins. Unlike indices, they never count from the end."""

from numbers import Integral

from mstensor._base.dtypes import KINDS, int32, int64, uint64
from mstensor._base.errors import InvalidIndexError, InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import Shape, as_integer, checked_shape
from mstensor._ir.node import Node, reshape
from mstensor._ops.counting import iota
from mstensor._ops.elementwise import common_device, convert, describe, filled
from mstensor._ops.movement import stop_gradient
from mstensor._ops.reductions import total_type
from mstensor._ops.taking import positions, take, untake
from mstensor._ops.term import Term


def signed(labels: Node, shape: Shape) -> Term:
    """In 32 bits if they fit, since not every adapter computes in 64."""
    return Term(
        convert(reshape(labels, shape), promote([labels.dtype, int32]) if labels.dtype is not uint64 else int64)
    )


def checked_labels(name: str, labels: Node, count: int) -> Node:
    """The labels as positions. When it runs, one that is negative, or not below `count`, is refused."""
    check_integers(name, labels)
    if labels.size and not count:
        raise InvalidIndexError(f"{name} expected 1 or more classes for {describe([labels])}, got 0")
    return positions(labels, count, f"{name} expected labels")


def one_hot(labels: Node, classes: int) -> Node:
    """A new last axis with 1 at each label, and 0 elsewhere."""
    if not isinstance(classes, Integral) or classes < 1:
        raise InvalidValueError(f"one_hot expected -1 or a positive integer as num_classes, got {classes!r}")
    checked_shape((*labels.shape, classes), int64)
    column = reshape(checked_labels("one_hot", labels, classes), (*labels.shape, 1))
    return convert(Term(column).equal(Term(iota(classes, column.dtype, labels.device))).node, int64)


def embedding(labels: Node, table: Node, padding: int | None) -> Node:
    """Each label's row of a matrix. The row of `padding` gets no gradient."""
    if len(table.shape) != 2:
        raise InvalidValueError(f"embedding expected a weight of shape (labels, width), got {describe([table])}")
    count = table.shape[0]
    chosen = checked_labels("embedding", labels, count)
    rows = Term(take(table, chosen, 0))
    if padding is None:
        return rows.node
    if not -count <= as_integer(padding, "padding_idx") < count:
        raise InvalidValueError(f"embedding expected padding_idx from {-count} to {count - 1}, got {padding}")
    is_padding = Term(reshape(chosen, (*labels.shape, 1))).equal(int(padding) % count)
    return is_padding.where(Term(stop_gradient(rows.node)), rows).node


def bincount(labels: Node, weights: Node | None, length: int) -> Node:
    """For each label below `length`, how often it occurs, or the sum of its weights."""
    if len(labels.shape) != 1 or (weights is not None and weights.shape != labels.shape):
        raise InvalidValueError(
            f"bincount expected a vector, and weights of its shape, got {describe([labels, weights or labels])}"
        )
    if weights is None:
        # Counts are summed in 32 bits if they fit, since not every adapter computes in 64.
        terms, dtype = filled(1, labels.shape, int32 if labels.size < 2**31 else int64, labels.device), int64
    else:
        common_device("bincount", [labels, weights])
        terms = convert(weights, dtype := total_type(weights.dtype))
    shape, places = checked_shape((length,), dtype), checked_labels("bincount", labels, length)
    return convert(untake(terms, convert(places, int32) if length < 2**31 else places, 0, shape), dtype)


def check_integers(name: str, labels: Node) -> None:
    """Raise unless the labels are integers."""
    if KINDS[labels.dtype] not in "iu":
        raise InvalidTypeError(f"{name} expected integer labels, got {describe([labels])}")
