"""Makes one plan of several that run in turn. It prepares nothing, so its kernels and its bits are theirs."""

from collections.abc import Iterable, Sequence
from itertools import chain, count, islice

from mstensor._engine.plans import ConstantTask, Plan, plan_from
from mstensor._engine.replay import PlanStep
from mstensor._ir.task import Task

# A plan without donations, and the place of each of its leaves. Places count through the leaves of the whole, and then
# through the roots of each part.
Part = tuple[Plan, Sequence[int]]


def linked(parts: Sequence[Part], leaves: int, roots: Iterable[int]) -> Plan:
    """The plan that gives the values at the places `roots`. A part's constants must be among the `leaves`."""
    prelude, derived_of = _joined_preludes(parts, leaves)
    derived = {early: slot for slot, early in enumerate(dict.fromkeys(chain(*derived_of)), leaves)}
    given = leaves + len(derived)
    slots, steps, free = list(range(leaves)), list[PlanStep](), count(given)
    owners: dict[int, int] = {}  # For a slot that only reshapes another.
    for (plan, places), early in zip(parts, derived_of, strict=True):
        own = [*(slots[each] for each in places), *(derived[each] for each in early)]
        for step in plan.steps:
            steps.append(step._replace(inputs=[own[each] for each in step.inputs]))
            own += islice(free, step.outputs)
        for result, owner in plan.results:
            slots.append(own[result])
            owners[own[result]] = owners.get(own[owner], own[owner])
    return plan_from(steps, given, [(slots[at], owners.get(slots[at], slots[at])) for at in roots], prelude, [*derived])


def _joined_preludes(parts: Sequence[Part], leaves: int) -> tuple[list[ConstantTask], list[list[int]]]:
    """The work on constants, with what several parts do done once; and the slots that each part takes from it."""
    prelude, derived, free = [], [], count(leaves)
    results: dict[tuple[Task, tuple[int, ...]], list[int]] = {}
    for plan, places in parts:
        own = list(places)
        for each in plan.prelude:
            key = each.task, tuple([own[slot] for slot in each.inputs])
            if key not in results:
                results[key] = list(islice(free, len(each.results)))
                prelude.append(each._replace(inputs=key[1]))
            own += results[key]
        derived.append([own[slot] for slot in plan.derived])
    return prelude, derived
