"""Einstein summation, as a chain of matrix products."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

from mstensor._base.dtypes import bool_, float32
from mstensor._base.errors import InvalidTypeError, InvalidValueError
from mstensor._base.promotion import promote
from mstensor._base.shapes import MAX_RANK, checked_shape, contiguous_strides
from mstensor._ir.node import Node, reshape
from mstensor._ir.window import Window
from mstensor._ops.elementwise import common_device, convert, describe, summed_exactly_in
from mstensor._ops.matmul import matmul
from mstensor._ops.movement import gather, permute
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.term import Term

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
# The axes that an ellipsis stands for get the last of these as their labels.
_HIDDEN = "0123456789"[:MAX_RANK]


class _Factor(NamedTuple):
    """A tensor with one distinct label for each axis."""

    node: Node
    labels: str

    def arranged(self, labels: Sequence[str]) -> Node:
        return permute(self.node, [self.labels.index(each) for each in labels])

    def keeping(self, wanted: Collection[str]) -> "_Factor":
        axes = [axis for axis, each in enumerate(self.labels) if each not in wanted]
        return _Factor(reduce(SUM, self.node, axes, False, self.node.dtype), _among(self.labels, wanted))


def einsum(subscripts: str, *operands: Node) -> Node:
    """The sum of the operands' products over every label that the result does not have."""
    inputs, output = _parsed(subscripts, operands)
    common_device("einsum", operands)
    dtype = promote({each.dtype for each in operands})
    wide, lengths = float32 if dtype is bool_ else summed_exactly_in(dtype, *operands), _lengths(inputs, operands)
    shape = checked_shape([lengths[each] for each in output], dtype)
    factors = [_factor(convert(node, wide), labels) for node, labels in zip(operands, inputs, strict=True)]

    def needed(pair: tuple[int, int]) -> set[str]:
        return set(output).union(*(each.labels for at, each in enumerate(factors) if at not in pair))

    def growth(pair: tuple[int, int]) -> int:
        a, b = (factors[at] for at in pair)
        return prod(lengths[each] for each in needed(pair) & {*a.labels, *b.labels}) - a.node.size - b.node.size

    while len(factors) > 1:
        first, second = pair = min(combinations(range(len(factors)), 2), key=growth)
        factors[first] = _contracted(factors[first], factors[second], needed(pair), lengths)
        del factors[second]
    result = factors[0].keeping(output)
    return convert(reshape(result.arranged(_among(output, result.labels)), shape), dtype)


def _among(labels: str, wanted: Collection[str]) -> str:
    return "".join(each for each in labels if each in wanted)


def _parsed(subscripts: str, operands: Sequence[Node]) -> tuple[list[str], str]:
    if not isinstance(subscripts, str):
        raise InvalidTypeError(f"einsum expected subscripts such as 'ij,jk->ik', got {type(subscripts).__name__}")
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if not all(map(_TERM.fullmatch, (*terms, right))):
        raise InvalidValueError(f"einsum expected letters, with at most one '...' in each term, got {subscripts!r}")
    if len(terms) != len(operands):
        raise InvalidValueError(f"einsum expected {len(terms)} operands for {subscripts!r}, got {len(operands)}")
    inputs, broadcast = [], ""
    for term, node in zip(terms, operands, strict=True):
        extra = len(node.shape) - len(term.replace("...", ""))
        if extra < 0 or (extra and "..." not in term):
            raise InvalidValueError(f"einsum expected one axis for each letter of {term!r}, got {describe([node])}")
        inputs.append(term.replace("...", hidden := _HIDDEN[MAX_RANK - extra :]))
        broadcast = max(broadcast, hidden, key=len)
    counts = Counter(filter(str.isalpha, left))
    if not arrow:
        return inputs, broadcast + "".join(sorted(each for each, count in counts.items() if count == 1))
    letters = right.replace("...", "")
    if len(set(letters) & set(counts)) < len(letters):
        raise InvalidValueError(
            f"einsum expected the result to name letters of the operands, once each, got {subscripts!r}"
        )
    return inputs, right.replace("...", broadcast)


def _lengths(inputs: Sequence[str], operands: Sequence[Node]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for labels, node in zip(inputs, operands, strict=True):
        for label, dim in zip(labels, node.shape, strict=True):
            known = lengths.get(label, 1)
            # Length 1 broadcasts between operands, but not along a diagonal.
            if dim != node.shape[labels.index(label)] or (1 not in (dim, known) and dim != known):
                name = label if label.isalpha() else "..."
                raise InvalidValueError(f"einsum expected one length for {name!r}, got {describe(operands)}")
            lengths[label] = known if dim == 1 else dim
    return lengths


def _factor(node: Node, labels: str) -> _Factor:
    """Takes the diagonal of a repeated label, and drops the axes of length 1, which broadcast."""
    dims = {label: dim for label, dim in zip(labels, node.shape, strict=True) if dim != 1}
    steps = list(zip(labels, contiguous_strides(node.shape), strict=True))
    strides = tuple(sum(step for own, step in steps if own == label) for label in dims)
    return _Factor(gather(node, Window(tuple(dims.values()), strides)), "".join(dims))


def _contracted(a: _Factor, b: _Factor, needed: set[str], lengths: dict[str, int]) -> _Factor:
    a, b = a.keeping(needed.union(b.labels)), b.keeping(needed.union(a.labels))
    shared = _among(a.labels, b.labels)
    stack, inner = _among(shared, needed), _among(shared, set(shared) - needed)
    rows, columns = (_among(each.labels, set(each.labels) - set(shared)) for each in (a, b))

    def grouped(factor: _Factor, *groups: str) -> Node:
        return reshape(factor.arranged("".join(groups)), tuple(prod(map(lengths.__getitem__, each)) for each in groups))

    left, right = grouped(a, stack, rows, inner), grouped(b, stack, inner, columns)
    product, labels = matmul(left, right) if inner else (Term(left) * Term(right)).node, stack + rows + columns
    return _Factor(reshape(product, checked_shape([lengths[each] for each in labels], product.dtype)), labels)
