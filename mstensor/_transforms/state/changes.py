"""What a traced function did to the slots that it reached."""

import operator
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from mstensor._transforms.state import matchers, slots
from mstensor._transforms.state.reach import ReachableState
from mstensor._transforms.state.slots import Slot


class Change(NamedTuple):
    slot: Slot
    value: Any


def without_tallies(reach: ReachableState) -> list[Slot]:
    """The slots, but for what the function only adds to, on which no result can depend.

    That is the content of a list that it appends to, and a variable that it counts up.
    """
    twins = {each.twin for each in reach.slots}
    logs = set(_logs(reach))
    tallies = (
        {slot for slot in _only_added_to(reach, reach.names.counted - reach.names.appended) if _is_counter(slot)}
        - twins
        - logs
    )
    kept = []
    for slot in reach.slots:
        if slot in tallies or ((slot.parent in tallies or slot.parent in logs) and slot not in twins):
            tallies.add(slot)
        else:
            kept.append(slot)
    return kept


def take_back_appended(reach: ReachableState) -> list[Change]:
    """What the function appended to its logs. Literals and shapes stay in a variable's, and so count the traces."""
    logs, found = set(_logs(reach)), []
    for content in reach.slots:
        if (slot := content.parent) in logs and slot is not None and content.access is slots.LIST_CONTENT:
            log, length = slot.value, len(content.value)
            if len(log) > length and (reach.name_of[slot] in reach.names.logged or not _is_variable(slot)):
                found.append(Change(Slot(slot, slots.LIST_END, None, ()), tuple(log[length:])))
                del log[length:]
    return found


def _only_added_to(reach: ReachableState, names: set[str]) -> Iterator[Slot]:
    unread = names - reach.names.read
    return (slot for slot, name in reach.name_of.items() if name in unread and not slot.is_argument)


def _logs(reach: ReachableState) -> Iterator[Slot]:
    twins = {each.twin for each in reach.slots}
    for slot in _only_added_to(reach, reach.names.appended - reach.names.counted):
        if isinstance(slot.value, list) and slot not in twins:
            yield slot


def _is_variable(slot: Slot) -> bool:
    """An attribute is an object's state, and so never only counts the traces."""
    return slot.access in (slots.VARIABLE, slots.CELL)


def _is_counter(slot: Slot) -> bool:
    counts = matchers.items_of(slot.value) if type(slot.value) in (list, dict) else [slot.value]
    return _is_variable(slot) and len(counts) > 0 and all(type(each) is int for each in counts)


def changes_in(reached: Collection[Slot]) -> list[Change]:
    """The slots that now hold something else than the function was given."""
    found = []
    for slot in reached:
        if slot.parent is not None and slot.access not in (slots.PART, slots.FIELD, slots.NATIVE_FIELD):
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
