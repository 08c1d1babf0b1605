"""The short names in which rows are written."""

from typing import Any, TypeAlias

from mstensor._ir.op import TypeRule

Term: TypeAlias = Any  # Its methods are the table's rows.

X, PAIR = "x", "x1 x2"
SAME, FLOAT, TEST, PART, TRUTH = TypeRule.SAME, TypeRule.FLOAT, TypeRule.TEST, TypeRule.PART, TypeRule.TRUTH
