"""Ops that make a tensor from their settings."""

from __future__ import annotations

from math import ceil

import numpy as np

from mstensor._base.dtypes import Array, bool_, float32, from_numpy, int32, summed_in
from mstensor._base.errors import InvalidValueError
from mstensor._base.shapes import checked_shape
from mstensor._ir.node import Node
from mstensor._ir.spec import Spec
from mstensor._models.importer.element_types import TYPES
from mstensor._models.importer.rules import Ints, RuleContext, rule
from mstensor._ops.counting import coordinates, iota
from mstensor._ops.elementwise import convert, filled
from mstensor._ops.term import Term


@rule("ConstantOfShape")
def _full(context: RuleContext, shape: Ints, *, value: Array | None = None) -> Node:
    dtype = float32 if value is None else from_numpy(value.dtype)
    return filled(0 if value is None else value.item(), checked_shape(shape, dtype), dtype, context.device)


@rule("Range")
def _range(context: RuleContext, start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Node:
    dtype, first, end, step = from_numpy(start.dtype), start.item(), limit.item(), delta.item()
    if not step:
        raise InvalidValueError("expected a step other than 0, got 0")
    if start.dtype.kind == "f":  # The count is rounded as the type rounds it.
        wide = np.promote_types(start.dtype, np.float32).type
        count = ceil((wide(end) - wide(first)) / wide(step))
    else:
        count = -((first - end) // step)
    (count,) = checked_shape(max(count, 0), dtype)
    return convert((Term(iota(count, summed_in(dtype), context.device)) * step + first).node, dtype)


@rule("EyeLike")
def _eye(context: RuleContext, like: Spec, *, dtype: int = 0, k: int = 0) -> Node:
    rows, columns = like.shape
    row, column = (Term(coordinates(like.shape, axis, int32, context.device)) for axis in (0, 1))
    is_one = convert(column.equal(row + min(max(k, -rows), columns)).node, bool_, like.shape)
    return convert(is_one, TYPES[dtype] if dtype else like.dtype)
