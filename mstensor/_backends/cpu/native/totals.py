"""The running result of a reduction, in the lanes of a vector."""

import math
from collections.abc import Callable

from mstensor._backends.cpu.native import forms
from mstensor._backends.cpu.native.code import I64, Code, Element, Variable, Vector
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import float32, float64
from mstensor._ir.op import Reduction
from mstensor._ops.reductions import LONGEST_SERIAL_SUM, SUM


class Total:
    """`dtype` is the result's, or for an index the elements'. Each lane takes in at most `turns` terms."""

    def __init__(self, code: Code, op: Reduction, dtype: DataType, lanes: int, turns: int) -> None:
        self._op, self._result = op, forms.element_of(dtype)
        self._dtype = float64 if op is SUM and dtype is float32 and turns > LONGEST_SERIAL_SUM else dtype
        element = forms.element_of(self._dtype)
        self._value = Variable(code.constant(neutral(op.combine.name, element), element, lanes))
        self._place = Variable(code.constant(0, I64, lanes)) if op.gives_index else None

    def add(self, term: Vector, places: Vector, in_use: Vector | None) -> None:
        """Take in a term for each lane in use. `places` says where each stands along the folded axis."""
        before = self._value.get()
        term = term.to(before.element)
        if self._place is None:
            after = self._combined(term, before)
            self._value.set(after if in_use is None else in_use.choose(after, before))
            return
        wins = term > before if self._op.combine.name == "maximum" else term < before
        wins |= term.is_nan() & ~before.is_nan()
        wins = wins if in_use is None else wins & in_use
        self._value.set(wins.choose(term, before))
        self._place.set(wins.choose(places, self._place.get()))

    def of_each_lane(self) -> Vector:
        return self._value.get().to(self._result) if self._place is None else self._place.get()

    def of_all_lanes(self) -> Vector:
        values = self._value.get()
        best = across_lanes(values, self._combined)
        if self._place is None:
            return best.to(self._result)
        places = (values.equal(best) | values.is_nan()).choose(self._place.get(), 2**63 - 1)
        return across_lanes(places, lambda low, high: low.intrinsic("smin", high))

    def _combined(self, first: Vector, second: Vector) -> Vector:
        return forms.apply(self._op.combine, [first, second], self._dtype)


def across_lanes(vector: Vector, combine: Callable[[Vector, Vector], Vector]) -> Vector:
    """All the lanes folded into one."""
    while (half := vector.lanes // 2) > 0:
        vector = combine(vector.shuffled(range(half)), vector.shuffled(range(half, 2 * half)))
    return vector


def neutral(combine: str, element: Element) -> float:
    if combine in ("add", "multiply"):
        return int(combine == "multiply")
    half = 1 << element.bits - 1
    lowest, highest = {"f": (-math.inf, math.inf), "i": (-half, half - 1)}.get(element.kind, (0, -1))
    return lowest if combine == "maximum" else highest
