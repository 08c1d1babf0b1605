"""Runs a graph as cached plans.

Most blocks of a graph are one stage: one trace and one plan for each set of input shapes. A step that needs a tensor's
value, as `NonZero` or an `If` on an input does, ends the stage. It runs by itself, and the next stage goes on from its
results. Where no step does, shapes that keep coming get one program for all the blocks, linked from their plans.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple, NoReturn

import numpy as np

from mstensor._base.caches import Cache
from mstensor._base.events import span
from mstensor._base.sizes import planning
from mstensor._base.stats import counters
from mstensor._engine.programs import Program
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given
from mstensor._models.importer.blocks import Block, scheduled
from mstensor._models.importer.graph import OnnxGraph
from mstensor._models.importer.tracing import GraphTracer, Scope, settled
from mstensor._models.importer.values import Value, held, key_of, nodes_in, replaced

_MOST_GRAPHS = 1024
_MOST_STAGES = 2048
_MOST_WHOLES = 256
_CALLS_BEFORE_LINKING = 3  # Linking costs about what ten later calls gain.


class NeedsValuesError(Exception):
    """A step cannot be traced on stand-ins."""


class Planner(GraphTracer):
    """Traces on stand-ins, which have no values."""

    def refuse_read(self) -> NoReturn:
        raise NeedsValuesError

    def carried(self, values: Sequence[Value]) -> list[Value]:
        return list(values)

    def run_each_call(self) -> NoReturn:
        raise NeedsValuesError


class Stage(NamedTuple):
    """The steps of a block up to `stop`. The program takes the live tensors and then the block's weights."""

    program: Program | None
    # The live values afterwards. In the place of a tensor is its position among the program's leaves and results.
    after: Sequence[Any]
    stop: int


class _Route:
    """A graph's blocks, for a scope in which these names are `varying` and the others are weights."""

    def __init__(self, graph: OnnxGraph, given: Scope, varying: Sequence[str], device: Device) -> None:
        self.graph, self.varying = graph, varying
        self.weights = [name for name in given if name not in varying]
        self.schedule = scheduled(graph, given, self.weights, device)
        # By the shapes: all the blocks as one stage, or until then the number of calls.
        self.wholes: Cache[Hashable, Stage | int] = Cache(_MOST_WHOLES)


class Plans:
    """What the calls of one model have worked out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.routes: Cache[Hashable, _Route] = Cache(_MOST_GRAPHS)
        self.stages: Cache[Hashable, Stage] = Cache(_MOST_STAGES)


class StagedRun(GraphTracer):
    """One call of a model. It gives results that have their values, from inputs that have theirs."""

    def __init__(self, device: Device, check: Callable[[], None], plans: Plans, weights: Iterable[Value]) -> None:
        super().__init__(device, check)
        self._plans = plans
        self._weights = set(map(id, weights))

    def carried(self, values: Sequence[Value]) -> list[Value]:
        # A known value is part of a stage's key, so a counter would have each turn traced anew.
        return [replaced(each, np.ndarray, lambda array: held(array, self.device)) for each in settled(values)]

    def run(self, graph: OnnxGraph, given: Scope) -> list[Value]:
        varying = [name for name, each in given.items() if id(each) not in self._weights]
        key, routes = (graph, tuple(given), tuple(varying)), self._plans.routes
        route = routes.get(key) or routes.put(key, _Route(graph, given, varying, self.device))
        values = settled([given[name] for name in varying])
        if (whole := self._whole(route, values, given)) is not None:
            self.check()
            counters.plan_cache_hits += 1
            nodes: list[Any] = [*nodes_in(values), *map(given.__getitem__, route.weights), *route.schedule.tensors]
            nodes += () if whole.program is None else whole.program(nodes)
            return [replaced(each, int, nodes.__getitem__) for each in whole.after]
        blocks, constants, tensors = route.schedule
        self._weights.update(map(id, tensors))
        scope = constants | given | dict(zip(varying, values, strict=True))
        for block in blocks:
            self._run_block(block, scope)
            for name in block.finished:
                del scope[name]
        return [scope[name] for name in graph.outputs]

    def _whole(self, route: _Route, values: Sequence[Value], given: Scope) -> Stage | None:
        """All the blocks as one stage, for shapes that keep coming."""
        key = tuple(map(key_of, values))
        found = route.wholes.get(key) or 0
        if isinstance(found, Stage):
            return found
        whole = self._linked(route, values, given) if found == _CALLS_BEFORE_LINKING else None
        if found <= _CALLS_BEFORE_LINKING:
            route.wholes.put(key, whole or found + 1)
        return whole

    def _linked(self, route: _Route, values: Sequence[Value], given: Scope) -> Stage | None:
        """None if a step needs a tensor's value."""
        (blocks, constants, tensors), calls = route.schedule, []
        stand_ins = [_stand_in(each) for each in (*values, *map(given.__getitem__, route.weights))]
        scope: dict[str, Any] = constants | dict(zip([*route.varying, *route.weights], stand_ins, strict=True))
        for block in blocks:
            inputs, weights = ([scope[name] for name in names] for names in (block.graph.inputs, block.graph.captures))
            program, after, stop = self._stage(block, 0, inputs, weights)
            if stop < len(block.graph.steps):
                return None
            nodes = [*nodes_in(inputs), *weights]
            if program is not None:
                calls.append(program.call_on(nodes.copy()))
                nodes += calls[-1].results
            scope.update(zip(block.graph.outputs, [replaced(x, int, nodes.__getitem__) for x in after], strict=True))
        leaves = [*nodes_in(stand_ins), *tensors]
        roots, after = _placed([scope[name] for name in route.graph.outputs], leaves)
        return Stage(Program.linked(calls, leaves, roots) if roots else None, after, len(route.graph.steps))

    def _run_block(self, block: Block, scope: dict[str, Any]) -> None:
        """Add the block's outputs to `scope`."""
        graph, start = block.graph, 0
        values, weights = [scope[name] for name in graph.inputs], [scope[name] for name in graph.captures]
        while True:
            program, after, stop = self._stage(block, start, values, weights)
            self.check()
            nodes = [*nodes_in(values), *weights]
            nodes += () if program is None else program(nodes)
            values = [replaced(each, int, nodes.__getitem__) for each in after]
            if stop == len(graph.steps):
                scope.update(zip(graph.outputs, values, strict=True))
                return
            inner, start = _scope(block, stop, values, weights), stop + 1
            self.advance(graph.steps[stop], inner)
            values = settled([inner[name] for name in block.live(start)])

    def _stage(self, block: Block, start: int, values: Sequence[Value], weights: Sequence[Node]) -> Stage:
        """Equal blocks share a plan, but each has its own copy of the program, which keeps the work on its weights."""
        key = block.form, start, *map(key_of, values), *[each.spec for each in weights]
        in_use: Cache[Hashable, Stage] = block.in_use[start]
        if (stage := in_use.get(key)) is not None:
            counters.plan_cache_hits += 1
            return stage
        if (stage := self._plans.stages.get(key)) is not None:
            counters.plan_cache_hits += 1
        else:
            counters.plan_cache_misses += 1
            with span("trace", self._plans.name):
                stage = self._plans.stages.put(key, self._traced(block, start, values, weights))
        return in_use.put(key, stage._replace(program=copy(stage.program)))

    def _traced(self, block: Block, start: int, values: Sequence[Value], weights: Sequence[Node]) -> Stage:
        stand_ins = list(map(_stand_in, values))
        arguments, constants = list(nodes_in(stand_ins)), [given(each.spec) for each in weights]
        planner, scope, stop = Planner(self.device, self.check), _scope(block, start, stand_ins, constants), start
        with suppress(NeedsValuesError):
            for step in block.graph.steps[start:]:
                planner.advance(step, scope)
                stop += 1
        roots, after = _placed([scope[name] for name in block.live(stop)], [*arguments, *constants])
        with planning(is_varying=start in block.form.planned):
            program = Program(roots, arguments, constants) if roots else None
        block.form.planned.add(start)
        return Stage(program, after, stop)


def _stand_in(value: Value) -> Any:
    return replaced(value, Node, lambda node: given(node.spec))


def _placed(values: Sequence[Value], leaves: Sequence[Node]) -> tuple[list[Node], list[Any]]:
    """The tensors among some values that must be computed, and the values as `Stage.after` has them."""
    places = {node: at for at, node in enumerate(leaves)}
    roots = list(dict.fromkeys(each for each in nodes_in(values) if each not in places))
    places.update({node: at for at, node in enumerate(roots, len(leaves))})
    return roots, [replaced(each, Node, places.__getitem__) for each in values]


def _scope(block: Block, start: int, values: Sequence[Value], weights: Sequence[Node]) -> Scope:
    names = [*block.live(start), *block.graph.captures]
    return block.graph.constants | dict(zip(names, [*values, *weights], strict=True))
