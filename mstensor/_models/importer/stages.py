"""Runs a graph as cached plans.

Most graphs are one stage: one trace and one plan for each set of input shapes. A step that needs a tensor's value, as
`NonZero` or an `If` on an input does, ends the stage. It runs by itself, and the next stage goes on from its results.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from mstensor._base.caches import Cache
from mstensor._engine.evaluation import shared_data
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import Plan, plan_of
from mstensor._ir.device import Device
from mstensor._ir.node import Node, given
from mstensor._ir.spec import Spec
from mstensor._models.importer.graph import Graph
from mstensor._models.importer.tracing import Scope, Tracer, settled
from mstensor._models.importer.values import Value, held, key_of, nodes_in, replaced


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
    """The steps of a graph up to `stop`. The plan's leaves are the tensors of the scope, and then `constants`."""

    plan: Plan | None
    constants: Sequence[Node]
    results: Sequence[Spec]
    # The scope afterwards. In the place of each tensor is its position among the leaves and then the results.
    after: dict[str, Any]
    stop: int


Stages: TypeAlias = Cache[Hashable, Stage]


class Runner(Tracer):
    """Gives results that have their values, from inputs that have theirs."""

    def __init__(self, device: Device, check: Callable[[], None], stages: Stages) -> None:
        super().__init__(device, check)
        self._stages = stages

    def carried(self, values: Sequence[Value]) -> list[Value]:
        # A known value is part of a stage's key, so a counter would have each turn traced anew.
        return [replaced(each, np.ndarray, lambda array: held(array, self.device)) for each in settled(values)]

    def run(self, graph: Graph, given: Scope) -> list[Value]:
        scope, start = given, 0
        while True:
            scope = dict(zip(scope, settled(list(scope.values())), strict=True))
            key = graph, start, tuple(scope), *map(key_of, scope.values())
            stage = self._stages.get(key) or self._stages.put(key, self._traced(graph, start, scope))
            self.check()
            scope = _replayed(stage, scope)
            if stage.stop == len(graph.steps):
                return [scope[name] if name in scope else graph.constants[name] for name in graph.outputs]
            step, start = graph.steps[stage.stop], stage.stop + 1
            visible = {name: scope[name] if name in scope else graph.constants[name] for name in step.reads}
            self.advance(step, visible)
            scope = _live(graph, start, scope | {name: visible[name] for name in step.outputs if name})

    def _traced(self, graph: Graph, start: int, before: Scope) -> Stage:
        stand_ins = {name: replaced(each, Node, lambda node: given(node.spec)) for name, each in before.items()}
        arguments = list(nodes_in(stand_ins.values()))
        planner, scope, stop = Planner(self.device, self.check), graph.constants | stand_ins, start
        try:
            for step in graph.steps[start:]:
                planner.advance(step, scope)
                stop += 1
        except NeedsValuesError:
            pass
        after = _live(graph, stop, {name: each for name, each in scope.items() if _is_own(graph, name, each)})
        passed = set(arguments)
        roots = list(dict.fromkeys(each for each in nodes_in(after.values()) if each not in passed))
        outline, leaves = outline_of(roots, arguments, exact=False)
        places = {node: at for at, node in enumerate([*leaves, *roots])}
        return Stage(
            plan_of(outline) if roots else None,
            leaves[len(arguments) :],
            [each.spec for each in roots],
            {name: replaced(each, Node, places.__getitem__) for name, each in after.items()},
            stop,
        )


def _is_own(graph: Graph, name: str, value: Value) -> bool:
    """Whether a scope must carry the value, as it is not the graph's constant of that name."""
    return name not in graph.constants or graph.constants[name] is not value


def _live(graph: Graph, start: int, scope: Scope) -> Scope:
    return {name: each for name, each in scope.items() if graph.last_read.get(name, -1) >= start}


def _replayed(stage: Stage, scope: Scope) -> Scope:
    nodes = [*nodes_in(scope.values()), *stage.constants]
    if stage.plan is not None:
        run, aliases, is_private = stage.plan[:3]
        found = run(*[each.data for each in nodes])
        for spec, data, source, private in zip(
            stage.results, [found] if len(stage.results) == 1 else found, aliases, is_private, strict=True
        ):
            nodes.append(given(spec, data if source is None else shared_data(nodes[source], spec), private))
    return {name: replaced(each, int, nodes.__getitem__) for name, each in stage.after.items()}
