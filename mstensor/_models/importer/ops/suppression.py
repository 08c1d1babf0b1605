"""Non-maximum suppression, on the tensors' own device.

The candidates of each class are taken a block at a time, best first. Within a block, a box is kept if no kept box
before it overlaps it. Repeating that test from "all are kept" settles one more link of each chain of overlaps, and ends
at the greedy algorithm's result.
"""

from __future__ import annotations

from math import inf

from mstensor._base.dtypes import Array, int32, int64
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.ops.selecting import true_positions
from mstensor._models.importer.rules import RuleContext, rule
from mstensor._ops.elementwise import describe, filled
from mstensor._ops.indexing import along
from mstensor._ops.movement import concat
from mstensor._ops.rearranging import expand, flattened, triangle, unstack
from mstensor._ops.reductions import ALL, ANY, MAX, SUM, reduce
from mstensor._ops.scans import CUMULATIVE_SUM, cumulative
from mstensor._ops.sorting import argsort
from mstensor._ops.taking import take, take_along_axis
from mstensor._ops.term import Term

_BLOCK = 128


@rule("NonMaxSuppression")
def _suppress(
    context: RuleContext,
    boxes: Node,
    scores: Node,
    most: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int = 0,
) -> Node:
    if len(scores.shape) != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise InvalidValueError(
            f"expected shapes (batch, boxes, 4) and (batch, classes, boxes), got {describe([boxes, scores])}"
        )
    limit, overlap, least = (
        each.item() if each is not None and each.size else None for each in (most, iou_threshold, score_threshold)
    )
    if not 0 <= (overlap := overlap or 0.0) <= 1:
        raise InvalidValueError(f"expected an iou_threshold from 0 to 1, got {overlap}")
    (batch, classes, count), nothing = scores.shape, filled(0, (0, 3), int64, scores.device)
    if not scores.size or not limit or limit < 0:
        return nothing
    lines = Term(reshape(scores, (batch * classes, count)))
    passes = lines.isnan().logical_not() if least is None else lines.greater(least)
    ranked, passed = _now(context, passes.where(lines, -inf).node, passes.node)
    busy = true_positions(context, reduce(ANY, passed, 1, keepdims=False))
    if not busy.size:
        return nothing
    longest = int(context.runtime.read(reduce(MAX, reduce(SUM, passed, 1, False, int32), None, False)))
    # Whole blocks, so that pictures with other numbers of candidates share their kernels.
    order = argsort(take(ranked, busy, 0), 1, True, min(-(-longest // _BLOCK) * _BLOCK, count))
    column = Term(reshape(busy, (busy.size, 1)))
    places = column.floor_divide(classes) * count + Term(order)
    candidates = take(reshape(_corners(boxes, center_point_box), (batch * count, 4)), places.node, 0)
    busy, order, candidates, valid = _now(
        context, busy, order, candidates, take_along_axis(take(passed, busy, 0), order, 1)
    )
    kept = _kept(context, candidates, valid, min(limit, count), overlap)
    chosen = true_positions(context, kept)
    line = Term(take(busy, Term(chosen).floor_divide(kept.shape[1]).node, 0))
    box = take(flattened(along(order, 1, 0, kept.shape[1])), chosen, 0)
    return concat([expand(each, 1) for each in (line.floor_divide(classes).node, line.remainder(classes).node, box)], 1)


def _now(context: RuleContext, *nodes: Node) -> list[Node]:
    return [context.node(each) for each in context.runtime.carried(nodes)]


def _corners(boxes: Node, are_centred: int) -> Node:
    """The two lesser coordinates of each box, and then the two greater."""
    first, second = Term(along(boxes, 2, 0, 2)), Term(along(boxes, 2, 2, 4))
    ends = (first - second / 2, first + second / 2) if are_centred else (first.minimum(second), first.maximum(second))
    return concat([each.node for each in ends], 2)


def _overlaps(earlier: Node, later: Node, threshold: float) -> Term:
    """Whether boxes overlap too much, in the shape (lines, earlier, later)."""
    a, b = (list(map(Term, unstack(expand(each, axis), -1))) for each, axis in ((earlier, 2), (later, 1)))
    height, width = ((a[at + 2].minimum(b[at + 2]) - a[at].maximum(b[at])).maximum(0) for at in range(2))
    first, second = ((each[2] - each[0]) * (each[3] - each[1]) for each in (a, b))
    shared = height * width
    return (shared / (first + second - shared)).greater(threshold)


def _is_free(overlaps: Term, kept: Node) -> Term:
    return Term(reduce(ANY, overlaps.logical_and(Term(expand(kept, 2))).node, 1, keepdims=False)).logical_not()


def _kept(context: RuleContext, candidates: Node, valid: Node, limit: int, threshold: float) -> Node:
    """Which of each line's first candidates stay. It stops at the block in which every line has its `limit`."""
    read, done = context.runtime.read, list[tuple[Node, Node]]()
    totals = filled(0, (valid.shape[0], 1), int32, valid.device)
    for start in range(0, valid.shape[1], _BLOCK):
        block, alive = _now(context, *(along(each, 1, start, start + _BLOCK) for each in (candidates, valid)))
        for earlier, stayed in done:
            (alive,) = _now(
                context, Term(alive).logical_and(_is_free(_overlaps(earlier, block, threshold), stayed)).node
            )
        (overlaps,), kept = _now(context, triangle(_overlaps(block, block, threshold).node, 1, is_lower=False)), alive
        while True:
            again = Term(alive).logical_and(_is_free(Term(overlaps), kept))
            kept, is_settled = _now(context, again.node, reduce(ALL, again.equal(Term(kept)).node, None, False))
            if read(is_settled):
                break
        ranks = Term(cumulative(CUMULATIVE_SUM, kept, 1, int32)) + Term(totals)
        kept, totals = _now(
            context, Term(kept).logical_and(ranks.less_equal(limit)).node, along(ranks.node, 1, -1, None)
        )
        done.append((block, kept))
        is_finished = (
            Term(totals).greater_equal(limit).logical_or(Term(along(valid, 1, start, start + 1)).logical_not())
        )
        if read(reduce(ALL, is_finished.node, None, False)):
            break
    return concat([kept for _, kept in done], 1)
