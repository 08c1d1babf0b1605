"""Runs a graph as cached plans.

Most blocks of a graph are one stage: one trace and one plan for each set of input shapes. A step that needs a tensor's
value, as `NonZero` or an `If` on an input does, ends the stage. It runs by itself, and the next stage goes on from its
results.
"""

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
from mstensor._models.importer.blocks import Block, Schedule, scheduled
from mstensor._models.importer.graph import Graph
from mstensor._models.importer.tracing import Scope, Tracer, settled
from mstensor._models.importer.values import Value, held, key_of, nodes_in, replaced

_MOST_GRAPHS = 1024
_MOST_STAGES = 2048


class NeedsValuesError(Exception):
    """A step cannot be traced on stand-ins."""


class Planner(Tracer):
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


class Plans:
    """What the calls of one model have worked out."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.schedules: Cache[Hashable, Schedule] = Cache(_MOST_GRAPHS)
        self.stages: Cache[Hashable, Stage] = Cache(_MOST_STAGES)


class Runner(Tracer):
    """One call of a model. It gives results that have their values, from inputs that have theirs."""

    def __init__(self, device: Device, check: Callable[[], None], plans: Plans, weights: Iterable[Value]) -> None:
        super().__init__(device, check)
        self._plans = plans
        self._weights = set(map(id, weights))

    def carried(self, values: Sequence[Value]) -> list[Value]:
        # A known value is part of a stage's key, so a counter would have each turn traced anew.
        return [replaced(each, np.ndarray, lambda array: held(array, self.device)) for each in settled(values)]

    def run(self, graph: Graph, given: Scope) -> list[Value]:
        varying = {name: each for name, each in given.items() if id(each) not in self._weights}
        key, schedules = (graph, tuple(given), tuple(varying)), self._plans.schedules
        blocks, constants, tensors = schedules.get(key) or schedules.put(
            key, scheduled(graph, given, given.keys() - varying.keys(), self.device)
        )
        self._weights.update(map(id, tensors))
        scope = constants | given
        scope.update(zip(varying, settled(list(varying.values())), strict=True))
        for block in blocks:
            self._run_block(block, scope)
            for name in block.finished:
                del scope[name]
        return [scope[name] for name in graph.outputs]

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
        stand_ins = [replaced(each, Node, lambda node: given(node.spec)) for each in values]
        arguments, constants = list(nodes_in(stand_ins)), [given(each.spec) for each in weights]
        planner, scope, stop = Planner(self.device, self.check), _scope(block, start, stand_ins, constants), start
        with suppress(NeedsValuesError):
            for step in block.graph.steps[start:]:
                planner.advance(step, scope)
                stop += 1
        after = [scope[name] for name in block.live(stop)]
        places = {node: at for at, node in enumerate([*arguments, *constants])}
        roots = list(dict.fromkeys(each for each in nodes_in(after) if each not in places))
        places.update({node: at for at, node in enumerate(roots, len(places))})
        with planning(is_varying=start in block.form.planned):
            program = Program(roots, arguments, constants) if roots else None
        block.form.planned.add(start)
        return Stage(program, [replaced(each, Node, places.__getitem__) for each in after], stop)


def _scope(block: Block, start: int, values: Sequence[Value], weights: Sequence[Node]) -> Scope:
    names = [*block.live(start), *block.graph.captures]
    return block.graph.constants | dict(zip(names, [*values, *weights], strict=True))
