"""A graph on stand-ins, planned once and then run on any values of their specs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from mstensor._base.cancellation import cancelled, check
from mstensor._base.events import kernel_logs
from mstensor._engine.constants import DerivedConstants
from mstensor._engine.evaluation import refuse_stand_ins, shared_data
from mstensor._engine.linking import linked
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import Plan, plan_of
from mstensor._ir.node import Node, given, keep
from mstensor._ir.spec import Spec

_data_of = attrgetter("data")


class ProgramCall(NamedTuple):
    """A program with stand-ins for what it takes and gives."""

    program: Program
    leaves: Sequence[Node]
    results: Sequence[Node]


class BoundLeaves(NamedTuple):
    """The last of a plan's leaves, made ready for any number of runs, and what the plan derives from those."""

    nodes: list[Node]
    data: list[Any]
    is_lasting: bool  # Not if something was derived from memory that others can write.


class Program:
    """Computes `roots` from `arguments` and then `constants`, which are leaves without data.

    Work on constants alone is done at the first run, and again when one of them is another node. Leaves with data are
    constants too. `donations` has, for each root that takes an argument's place, the position of that argument.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        arguments: Sequence[Node],
        constants: Sequence[Node] = (),
        donations: Mapping[int, int] | None = None,
    ) -> None:
        outline, leaves = outline_of(roots, [*arguments, *constants], exact=False)
        built_in = leaves[len(arguments) + len(constants) :]
        refuse_stand_ins(built_in)
        constant = frozenset(range(len(arguments), len(leaves)))
        plan = plan_of(outline._replace(constants=constant, donations=tuple((donations or {}).items())))
        self._adopt(plan, list(map(keep, built_in)), [each.spec for each in roots])

    @classmethod
    def linked(cls, calls: Sequence[ProgramCall], leaves: Sequence[Node], roots: Sequence[Node]) -> Program:
        """One program that gives `roots` from `leaves` as these calls do in turn, with the very same kernels."""
        built_in = list(dict.fromkeys(node for each in calls for node in each.program._built_in))
        nodes = [*leaves, *built_in, *(node for each in calls for node in each.results)]
        place = {node: at for at, node in enumerate(nodes)}.__getitem__
        parts = [(program._plan, [*map(place, [*taken, *program._built_in])]) for program, taken, _ in calls]
        whole = cls.__new__(cls)
        plan = linked(parts, len(leaves) + len(built_in), map(place, roots))
        whole._adopt(plan, built_in, [each.spec for each in roots])
        return whole

    def call_on(self, stand_ins: Sequence[Node]) -> ProgramCall:
        """A call that is not run, for `linked`. The program must have no donations."""
        return ProgramCall(self, stand_ins, [given(spec) for spec, _, _ in self._results])

    def _adopt(self, plan: Plan, built_in: list[Node], specs: Sequence[Spec]) -> None:
        self._plan, self._built_in = plan, built_in
        self._results = list(zip(specs, plan.aliases, plan.is_private, strict=True))
        self._derived: DerivedConstants | None = None
        # The arguments whose memory a run takes. The caller must see to it that nothing else can reach that.
        self.overwritten = plan.overwritten

    def __call__(self, nodes: list[Node]) -> list[Node]:
        """The roots' values, if there are no donations."""
        return self.run([], self.bind(nodes))

    def bind(self, nodes: list[Node], skipped: int = 0) -> BoundLeaves:
        """Takes the leaves after the first `skipped`, which must include all the constants."""
        nodes, is_lasting = nodes + self._built_in, True
        if self._plan.derived:
            leaves: list[Any] = [None] * skipped + nodes
            derived = self._derived
            if derived is None or not derived.is_for(leaves):
                if cancelled:
                    check()
                derived = self._derived = DerivedConstants(self._plan, leaves)
                is_lasting = derived.is_for(leaves)
            nodes += derived.nodes
        return BoundLeaves(nodes, list(map(_data_of, nodes)), is_lasting)

    def run(self, nodes: list[Node], bound: BoundLeaves) -> list[Node]:
        """The roots' values from the first leaves and the bound ones, if there are no donations."""
        if cancelled:
            check()
        found = (self._plan.profiled() if kernel_logs else self._plan.run)(*map(_data_of, nodes), *bound.data)
        if len(self._results) == 1:
            spec, source, is_private = self._results[0]
            if source is None:
                return [given(spec, found, is_private)]
            found = (found,)
        return self._nodes(found, nodes + bound.nodes)

    def begin(self, nodes: list[Node], bound: BoundLeaves) -> Callable[[], list[Node]]:
        """With donations: do all that can fail, and give the function that finishes and gives the roots' values."""
        if cancelled:
            check()
        finish = (self._plan.profiled() if kernel_logs else self._plan.run)(*map(_data_of, nodes), *bound.data)
        return lambda: self._nodes(finish(), nodes + bound.nodes)

    def _nodes(self, found: Sequence[Any], leaves: Sequence[Node]) -> list[Node]:
        return [
            given(spec, data if source is None else shared_data(leaves[source], spec), is_private)
            for data, (spec, source, is_private) in zip(found, self._results)  # noqa: B905  # A check costs time.
        ]
