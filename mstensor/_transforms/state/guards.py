"""Reads a trace's slots again, and says whether the trace still holds."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

from mstensor._transforms.state.matchers import lasts
from mstensor._transforms.state.slots import ARGUMENTS, Slot

_NOTHING = object()


class Guards:
    """It follows each slot's path from a root, so it keeps nothing alive that it reached on the way.

    `slots` have their parents before them. Those in `wanted` get a place among the values even without a test.
    """

    def __init__(self, slots: Sequence[Slot], wanted: Collection[Slot]) -> None:
        needed = set(wanted)
        for slot in reversed(slots):
            if slot.parent is not None and (slot in needed or slot.matches or slot.twin):
                needed.update((slot, slot.parent, slot.twin or slot))
        self._roots = [
            each.value for each in slots if each.parent is None and each in needed and each.access is not ARGUMENTS
        ]
        inner = [each for each in slots if each.parent is not None and each in needed]
        order = [slots[0], *(each for each in slots[1:] if each.parent is None and each in needed), *inner]
        self._places = {id(slot): at for at, slot in enumerate(order)}
        self._steps = [
            (
                self._places[id(each.parent)],
                each.access.read,
                each.key,
                each.value if lasts(each.value) else _NOTHING,
                each.matches,
            )
            for each in inner
        ]
        self._twins = [(self._places[id(each)], self._places[id(each.twin)]) for each in inner if each.twin]
        self._paths = [each.path for each in inner]

    def place_of(self, slot: Slot) -> int:
        """Where a slot's value is among `values`. It holds only while the slots that made these guards live."""
        return self._places[id(slot)]

    def first_values(self, slots: Sequence[Slot], arguments: object) -> list[Any]:
        """`values` for the call that was traced, whatever has changed since."""
        values = [arguments] * len(self._places)
        for slot in slots[1:]:
            if (at := self._places.get(id(slot))) is not None:
                is_copy = slot.is_argument and slot.parent is not None
                values[at] = (
                    slot.access.read(values[self._places[id(slot.parent)]], slot.key) if is_copy else slot.value
                )
        return values

    def values(self, arguments: object) -> list[Any] | None:
        """What the slots hold now, or None if the trace does not suit that."""
        values = [arguments, *self._roots]
        try:
            for parent, read, key, same, matches in self._steps:
                value = read(values[parent], key)
                if value is not same and matches is not None and not matches(value):
                    return None
                values.append(value)
        except Exception:  # The function itself will meet the cause, if it matters.
            return None
        for first, second in self._twins:
            if values[first] is not values[second]:
                return None
        return values

    def changed(self, arguments: object) -> Iterator[Hashable]:
        """The paths of the slots that `values` would object to."""
        values = [arguments, *self._roots]
        for (parent, read, key, _, matches), path in zip(self._steps, self._paths, strict=True):
            try:
                values.append(value := read(values[parent], key))
            except Exception:
                values.append(_NOTHING)
            else:
                if matches is not None and not _passes(matches, value):
                    yield path


def _passes(matches: Any, value: object) -> bool:
    try:
        return bool(matches(value))
    except Exception:
        return False
