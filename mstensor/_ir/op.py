"""The four kinds of op. Every op states its gradient, so none can be left out by mistake."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

# Takes the result's gradient `g` and the result's node, and gives a gradient or None for each input. It may leave
# broadcasting and promotion in them, which the backward walk undoes. An elementwise op's is written in terms instead.
Gradient: TypeAlias = Callable[..., Sequence[Any]]


def zero_gradient(*_: object) -> tuple[()]:
    """The gradient of an op that passes none."""
    return ()


@dataclass(eq=False, repr=False)
class Op:
    """Ops compare by identity. A node's `params` for one must be hashable, as they key plans."""

    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False)
class View(Op):
    """Its input's elements through the window in `params`, or with none all of them in order. It needs no kernel."""

    gradient: Gradient


class TypeRule(Enum):
    """How the operands' common type gives the type that an op computes in, and its result's."""

    SAME = "both are the common type"
    FLOAT = "integers and bools become float32"
    TEST = "the result is bool"
    PART = "as SAME, but complex numbers give floats"
    TRUTH = "the operands become bools, as is the result"
    SELECT = "the first operand is bool and takes no part in the common type"


@dataclass(eq=False, repr=False)
class Elementwise(Op):
    """An op on each element of its broadcast operands. The op table describes the fields."""

    operands: str
    summary: str
    rule: TypeRule
    kinds: str
    numpy: Callable[..., Any]
    wgsl: Mapping[str, str]
    gradient: Gradient


@dataclass(eq=False, repr=False)
class Lookup(Elementwise):
    """Checks its last operand as indices into an axis, and gives their positions or a table's elements there.

    Only plans have it. The table is stored, and is the first operand, through a window that repeats its first element.
    A lookup can fail, so a loop that has one meets all its indices, and overwrites nothing.
    """

    length: int
    may_be_negative: bool


@dataclass(eq=False, repr=False)
class Reduction(Op):
    """An op that folds the axes in `params` with `combine`, or finds where the fold's result first stands."""

    combine: Elementwise
    numpy: Callable[..., Any]
    gradient: Gradient
    empty: int | None = None  # The result over no elements, if there is one.
    gives_index: bool = False


@dataclass(eq=False, repr=False)
class Primitive(Op):
    """Any other op. `numpy(params, out, *inputs)` fills `out`, and runs it wherever a device has no kernel for it."""

    numpy: Callable[..., object]
    gradient: Gradient
    numbers: int = 0  # So many of its last inputs are scalars, which reach its kernel as host arrays.
