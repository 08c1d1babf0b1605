"""The short names in which rows are written."""

from typing import Any, TypeAlias

from mstensor._ir.op import Rule

Term: TypeAlias = Any  # Its methods are the table's rows.

X, PAIR = "x", "x1 x2"
SAME, FLOAT, TEST, PART, TRUTH = Rule.SAME, Rule.FLOAT, Rule.TEST, Rule.PART, Rule.TRUTH
