"""Splits a graph, as one call of it is traced, into work on the host and a graph whose shapes never change.

A *varying* value follows from the cache's length or from an input of the masks, and the host computes it at each call.
It reaches the new graph only past a guard: that its shape, or as a setting its value, is the one that was traced. Every
other shape is therefore fixed, and arithmetic on it folds away.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mstensor._base.dtypes import Array
from mstensor._base.shapes import Shape
from mstensor._ir.node import Node, given
from mstensor._models.importer.decoding.finding import unused_prefix
from mstensor._models.importer.decoding.host import HostProgram, require
from mstensor._models.importer.graph import GraphStep, OnnxGraph
from mstensor._models.importer.rules import SETTINGS, Rule
from mstensor._models.importer.stages import NeedsValuesError, Planner
from mstensor._models.importer.tracing import Scope
from mstensor._models.importer.values import spec_like


class Split(NamedTuple):
    """`host` takes the cache's length, its capacity, and the arrays of the inputs and weights in `on_host`."""

    host: HostProgram
    on_host: Sequence[str]
    graph: OnnxGraph
    # The slots of the graph's new inputs: those that it takes as tensors, and those that it takes as known values.
    tensors: Mapping[str, int]
    settings: Mapping[str, int]


class Splitter:
    """`scope` has arrays for the inputs on the host, and stand-ins for the other inputs and the weights.

    `read` gives the value of a weight, and None for any other name.
    """

    def __init__(
        self, graph: OnnxGraph, scope: Scope, past: int, planner: Planner, read: Callable[[str], Array | None]
    ) -> None:
        self.scope: dict[str, Any] = graph.constants | scope
        self.host = host = HostProgram()
        self.past, self.capacity = host.given(past), host.given(past + 1)  # The trace has no room to spare.
        self.varying = {name: host.given(each) for name, each in scope.items() if isinstance(each, np.ndarray)}
        self._graph, self._planner, self._read = graph, planner, read
        self._on_host, self._given = list(self.varying), [name for name in scope if name not in self.varying]
        self._steps: list[GraphStep] = []
        self._tensors: dict[str, int] = {}
        self._settings: dict[str, int] = {}
        self.prefix = unused_prefix(graph)

    def take(self, step: GraphStep, masking: Container[str]) -> None:
        """Give a step to the host if it varies and all its inputs are there, and else to the new graph."""
        names = list(step.inputs)
        if isinstance(step.action, Rule) and step.action.folds and not self.varying.keys().isdisjoint(names):
            # Masks and angles are often cut from a stored table, to a length that varies.
            if step.op == "Slice" or (step.op == "Gather" and step.outputs[0] in masking):
                names[0] = self._table(names[0])
            if not step.subgraphs and all(not name or isinstance(self.scope[name], np.ndarray) for name in names):
                for name, slot in zip(step.outputs, self.host.step(step, list(map(self.slot, names))), strict=True):
                    self.vary(name, slot)
                return
        self.add(step)

    def add(self, step: GraphStep, results: Sequence[Node] | None = None) -> None:
        """Give a step to the new graph. It is traced, unless its `results` are given."""
        require(not any(name in self.varying for each in step.subgraphs.values() for name in each.captures))
        is_setting = [
            isinstance(step.action, Rule) and step.action.form(at) in SETTINGS for at in range(len(step.inputs))
        ]
        inputs = [(self.fixed if own else self.tensor)(name) for name, own in zip(step.inputs, is_setting, strict=True)]
        self._steps.append(step._replace(inputs=tuple(inputs)))
        if results is None:
            self._planner.advance(self._steps[-1], self.scope)
        else:
            self.scope.update(zip(step.outputs, results, strict=True))

    def results_of(self, step: GraphStep) -> list[Any]:
        """What a step gives in the call that is traced."""
        scope = {name: self.scope[name] for name in step.reads}
        self._planner.advance(step, scope)
        return [scope.get(name) for name in step.outputs]

    def slot(self, name: str) -> int:
        """Where the host has a known value."""
        return self.varying[name] if name in self.varying else self.host.constant(self.scope[name] if name else None)

    def vary(self, name: str, slot: int) -> None:
        if name:
            self.varying[name], self.scope[name] = slot, np.asarray(self.host.values[slot])

    def fixed(self, name: str) -> str:
        """The name of a value as a constant of the new graph."""
        if name not in self.varying:
            return name
        slot, constant = self.varying[name], self.host.constant(self.scope[name])
        self.host.call(_require_value, slot, constant)
        self.scope[own := f"{self.prefix}{constant}"] = self.scope[name]
        return own

    def tensor(self, name: str) -> str:
        """The name of a value as an operand of the new graph."""
        if name not in self.varying:
            return name
        self.host.call(_require_shape, self.varying[name], self.host.constant(self.scope[name].shape))
        return self.new_tensor(self.varying[name])

    def new_tensor(self, slot: int) -> str:
        """The name of a new input, whose shape the caller answers for."""
        if (name := f"{self.prefix}{slot}") not in self._tensors:
            self._tensors[name] = slot
            self.scope[name] = given(spec_like(np.asarray(self.host.values[slot]), self._planner.device))
        return name

    def new_setting(self, slot: int) -> str:
        """The name of a new known input. Each value of it has its own plans."""
        self._settings[name := f"{self.prefix}{slot}"] = slot
        self.scope[name] = self.host.values[slot]
        return name

    def split(self) -> Split:
        outputs, steps = list(map(self.tensor, self._graph.outputs)), []
        needed = set(outputs)
        for step in reversed(self._steps):
            if any(name in needed and not isinstance(self.scope[name], np.ndarray) for name in step.outputs if name):
                steps.append(step)
                needed.update(step.reads)
        tensors, settings = ({k: v for k, v in each.items() if k in needed} for each in (self._tensors, self._settings))
        inputs = [*self._given, *tensors, *settings]
        needed.difference_update(inputs, *(step.outputs for step in steps))
        constants = {name: each for name, each in self.scope.items() if name in needed}
        self.host.finish()
        return Split(
            self.host, self._on_host, OnnxGraph(inputs, outputs, steps[::-1], constants | {"": None}), tensors, settings
        )

    def _table(self, name: str) -> str:
        """The name of a weight's or a large constant's value on the host, if it is either."""
        own, node = f"{self.prefix}table {name}", self.scope[name]
        if own not in self.scope and isinstance(node, Node):
            if (weight := self._read(name)) is not None:
                self._on_host.append(name)
                self.vary(own, self.host.given(weight))
            else:
                with suppress(NeedsValuesError):
                    self.scope[own] = self._planner.read(node)
        return own if own in self.scope else name


def _require_value(found: Array, expected: Array) -> None:
    require(found.shape == expected.shape and found.tobytes() == expected.tobytes())


def _require_shape(found: Array, expected: Shape) -> None:
    require(found.shape == expected)
