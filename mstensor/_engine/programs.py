"""A graph on stand-ins, planned once and then run on any values of their specs."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from mstensor._base.cancellation import cancelled, check
from mstensor._base.events import kernel_logs
from mstensor._engine.constants import DerivedConstants
from mstensor._engine.evaluation import refuse_stand_ins, shared_data
from mstensor._engine.outline import outline_of
from mstensor._engine.plans import plan_of
from mstensor._ir.node import Node, given, keep

_data_of = attrgetter("data")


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
        self._built_in = list(map(keep, built_in))
        constant = frozenset(range(len(arguments), len(leaves)))
        self._plan = plan = plan_of(outline._replace(constants=constant, donations=tuple((donations or {}).items())))
        self._results = list(zip([each.spec for each in roots], plan.aliases, plan.is_private, strict=True))
        self._derived: DerivedConstants | None = None
        # The arguments whose memory a run takes. The caller must see to it that nothing else can reach that.
        self.overwritten = plan.overwritten

    def __call__(self, nodes: list[Node]) -> list[Node]:
        """The roots' values, if there are no donations."""
        leaves = self._leaves(nodes)
        found = (self._plan.profiled() if kernel_logs else self._plan.run)(*map(_data_of, leaves))
        if len(self._results) != 1:
            return self._nodes(found, leaves)
        spec, source, is_private = self._results[0]
        return [given(spec, found, is_private)] if source is None else self._nodes((found,), leaves)

    def begin(self, nodes: list[Node]) -> Callable[[], list[Node]]:
        """With donations: do all that can fail, and give the function that finishes and gives the roots' values."""
        leaves = self._leaves(nodes)
        finish = (self._plan.profiled() if kernel_logs else self._plan.run)(*map(_data_of, leaves))
        return lambda: self._nodes(finish(), leaves)

    def _leaves(self, nodes: list[Node]) -> list[Node]:
        if cancelled:
            check()
        leaves = nodes + self._built_in
        if self._plan.derived:
            derived = self._derived
            if derived is None or not derived.is_for(leaves):
                derived = self._derived = DerivedConstants(self._plan, leaves)
            leaves += derived.nodes
        return leaves

    def _nodes(self, found: Sequence[Any], leaves: Sequence[Node]) -> list[Node]:
        return [
            given(spec, data if source is None else shared_data(leaves[source], spec), is_private)
            for data, (spec, source, is_private) in zip(found, self._results)  # noqa: B905  # A check costs time.
        ]
