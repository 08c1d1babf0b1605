"""Dropout."""

from __future__ import annotations

from mstensor._base.dtypes import bool_
from mstensor._base.errors import InvalidValueError
from mstensor._ir.node import Node
from mstensor._models.importer.rules import Context, rule
from mstensor._ops.elementwise import filled


@rule("Dropout")
def _dropout(
    context: Context, x: Node, ratio: float = 0.5, training_mode: bool = False, *, is_test: int = 1, seed: int = 0
) -> tuple[Node, Node]:
    if training_mode and ratio:
        raise InvalidValueError("expected a dropout outside training, got training_mode")
    return x, filled(1, x.shape, bool_ if context.opset >= 10 else x.dtype, x.device)
