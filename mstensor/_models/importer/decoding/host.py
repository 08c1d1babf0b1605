"""The work on the host that comes before each step of a decoder."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from mstensor._backends.cpu.device import CPU
from mstensor._base.dtypes import Array
from mstensor._base.quiet import quietly
from mstensor._ir.task import picker
from mstensor._models.importer.decoding.array_ops import ARRAY_OPS
from mstensor._models.importer.graph import GraphStep
from mstensor._models.importer.tracing import MISFITS, GraphTracer, Scope
from mstensor._models.importer.values import MOST_KNOWN, key_of


class UnfitError(ValueError):
    """A graph, or a call of it, does something that spare room in its cache would change."""


def require(condition: object) -> None:
    if not condition:
        raise UnfitError


class HostProgram:
    """Functions over numbered slots. Each runs as it is added, which gives the `values` of the first call.

    One that raises at a later call is a guard: that call must take the general way, which also words any error.
    """

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._given: list[int] = []
        self._steps: list[tuple[int, Callable[..., Any], Callable[[Sequence[Any]], Sequence[Any]]]] = []
        self._slots: dict[Hashable, int] = {}

    def given(self, value: object) -> int:
        """The slot of the program's next argument."""
        self._given.append(len(self.values))
        self.values.append(value)
        return self._given[-1]

    def constant(self, value: Any) -> int:
        is_array = isinstance(value, np.ndarray)
        key = ("constant", key_of(value) if value.size <= MOST_KNOWN else id(value)) if is_array else ("plain", value)
        if key not in self._slots:
            self._slots[key] = len(self.values)
            self.values.append(value)
        return self._slots[key]

    def call(self, function: Callable[..., Any], *slots: int, kind: Hashable = None) -> int:
        """The slot of a result. Calls of one function, or else of one `kind`, on the same slots are made once."""
        key = kind or function, slots
        if key not in self._slots:
            value = quietly(function, *[self.values[each] for each in slots])
            self._slots[key] = len(self.values)
            self._steps.append((len(self.values), function, picker(slots)))
            self.values.append(value)
        return self._slots[key]

    def step(self, step: GraphStep, slots: Sequence[int]) -> list[int]:
        """The slots of the results of a graph's step."""
        if (step.kind, tuple(slots)) in self._slots and len(step.outputs) == 1:
            return [self._slots[step.kind, tuple(slots)]]
        by_rule, inputs = partial(_by_rule, step), [self.values[each] for each in slots]
        if len(step.outputs) > 1:
            several = self.call(by_rule, *slots)
            return [self.call(itemgetter(at), several) for at in range(len(step.outputs))]
        (expected,) = by_rule(*inputs)
        function: Callable[..., Any] = lambda *arrays: by_rule(*arrays)[0]  # noqa: E731
        with suppress(NotImplementedError, *MISFITS):
            direct = partial(ARRAY_OPS[step.op], **step.attributes)
            found = quietly(direct, *inputs)
            if (found.dtype, found.shape) == (expected.dtype, expected.shape):
                function = direct
        return [self.call(function, *slots, kind=step.kind)]

    def __call__(self, given: Sequence[object]) -> list[Any] | None:
        """All the slots' values, or None if a guard fails."""
        slots = self.values.copy()
        for at, value in zip(self._given, given, strict=True):
            slots[at] = value
        try:
            quietly(self._run, slots)
        except MISFITS:
            return None
        return slots

    def _run(self, slots: list[Any]) -> None:
        for at, function, pick in self._steps:
            slots[at] = function(*pick(slots))

    def finish(self) -> None:
        """Let go of the first call's values."""
        for at in (*self._given, *(each[0] for each in self._steps)):
            self.values[at] = None
        self._slots.clear()


def _by_rule(step: GraphStep, *inputs: Array | None) -> list[Any]:
    # NumPy's functions give a number for operands without axes.
    scope: Scope = {name: np.asarray(each) for name, each in zip(step.inputs, inputs, strict=True) if each is not None}
    tracer = GraphTracer(CPU, lambda: None)
    tracer.advance(step, scope)
    results: list[Any] = [scope.get(name) for name in step.outputs]
    require(not any(isinstance(each, list) for each in results))
    return [each if each is None else tracer.read(each) for each in results]
