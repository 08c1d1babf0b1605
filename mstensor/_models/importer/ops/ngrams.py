"""Counts of n-grams of integer tokens."""

from __future__ import annotations

import numpy as np

from mstensor._base.dtypes import float32
from mstensor._ir.node import Node, reshape
from mstensor._models.importer.rules import Floats, Ints, RuleContext, rule
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.indexing import along
from mstensor._ops.rearranging import expand
from mstensor._ops.reductions import SUM, reduce
from mstensor._ops.taking import untake
from mstensor._ops.term import Term


@rule("TfIdfVectorizer")
def _count_ngrams(
    context: RuleContext,
    x: Node,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: str,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints,
    weights: Floats = (),
) -> Node:
    (rows, length), width = (1, *x.shape)[-2:], max(ngram_indexes) + 1
    tokens, counts, first = reshape(x, (rows, length)), Term(filled(0, (rows, width), float32, x.device)), 0
    for size, (start, stop) in enumerate(zip(ngram_counts, [*ngram_counts[1:], len(pool_int64s)], strict=True), 1):
        grams = np.array(pool_int64s[start:stop], np.int64).reshape(-1, size)
        places, first = np.array(ngram_indexes[first : first + len(grams)], np.int64), first + len(grams)
        if not len(grams) or not min_gram_length <= size <= max_gram_length:
            continue
        for step in range(1, 2 if size == 1 else min(max_skip_count + 1, (length - 1) // (size - 1)) + 1):
            starts = length - (size - 1) * step
            matches = Term(filled(1, (), float32, x.device))
            for at in range(size):
                seen = Term(expand(along(tokens, 1, at * step, at * step + starts), 2))
                matches = seen.equal(Term(context.node(grams[:, at]))).where(matches, 0)
            counts = counts + Term(untake(reduce(SUM, matches.node, 1, False), context.node(places), 1, (rows, width)))
    counts = counts.minimum(1) if mode == "IDF" else counts
    if weights and mode != "TF":
        counts = counts * Term(context.node(np.array(weights, np.float32)))
    return reshape(convert(counts.node, float32), (*x.shape[:-1], width))
