"""What a traced function did to the slots that it reached."""

import operator
from collections.abc import Collection
from typing import Any, NamedTuple

from mstensor._transforms.state import matchers, slots
from mstensor._transforms.state.reach import Reach
from mstensor._transforms.state.slots import Slot


class Change(NamedTuple):
    slot: Slot
    value: Any


def without_tallies(reach: Reach) -> list[Slot]:
    """The slots, but for counters and logs that the function only adds to. No result depends on those."""
    twins = {each.twin for each in reach.slots}
    tallies = {
        slot
        for slot, name in reach.name_of.items()
        if name in reach.names.added_to
        and name not in reach.names.read
        and _is_tally(slot, name in reach.names.appended)
    } - twins
    kept = []
    for slot in reach.slots:
        if slot in tallies or (slot.parent in tallies and slot not in twins):
            tallies.add(slot)
        else:
            kept.append(slot)
    return kept


def _is_tally(slot: Slot, is_appended_to: bool) -> bool:
    value = slot.value
    if isinstance(value, list) and is_appended_to:
        return True
    counts = matchers.items_of(value) if isinstance(value, list | dict) else [value]
    return all(type(each) is int for each in counts)


def changes_in(reached: Collection[Slot]) -> list[Change]:
    """The slots that now hold something else than the function was given."""
    found = []
    for slot in reached:
        if slot.parent is not None and slot.access not in (slots.PART, slots.FIELD):
            now = slot.now()
            if not _is_same(slot, now):
                found.append(Change(slot, now))
    return found


def _is_same(slot: Slot, now: Any) -> bool:
    held = slot.held
    if slot.access in slots.CONTENTS:
        keys_are_same = len(now) == len(held) and all(map(operator.is_, now, held))
        return keys_are_same and all(map(operator.is_, matchers.items_of(now), matchers.items_of(held)))
    # A field that C keeps gives a new number at each read.
    return now is held or (type(held) in matchers.ATOMS and bool(matchers.equal_to(held)(now)))


def restore(reached: Collection[Slot], changes: Collection[Change]) -> None:
    """Take back `changes`, and the substitutes that are still in place."""
    for slot in reached:
        if slot.held is not slot.value and slot.access.write is not None and _is_same(slot, slot.now()):
            slot.write(slot.value)
    for slot, _ in changes:
        if slot.access.write is not None:
            slot.write(slot.value)


def has_changed_in_place(reached: Collection[Slot]) -> bool:
    """Whether the function wrote to an array, which no replay would do."""
    return any(
        isinstance(each.value, matchers.BUFFERS) and each.matches and not each.matches(each.value) for each in reached
    )
