"""Reads a trace's slots again, and says whether the trace still holds."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mstensor._transforms.state.slots import ABSENT, SCOPE, Access, Matcher, Slot


class _Step(NamedTuple):
    parent: int
    access: Access
    key: Any
    matches: Matcher | None
    twin: int | None
    path: Hashable


class Guards:
    """It follows each slot's path from a root, so it keeps nothing alive that it reached on the way.

    `slots` begin with the arguments', and each comes after its parent. Those in `wanted` are read even without a test,
    and those in `distinct` must hold as many objects as there are of them.
    """

    def __init__(self, slots: Sequence[Slot], wanted: Collection[Slot], distinct: Collection[Slot]) -> None:
        needed = {*wanted, *distinct}
        for slot in reversed(slots):
            if slot.parent is not None and (slot in needed or slot.matches or slot.twin):
                needed.update((slot, slot.parent, slot.twin or slot))
        roots = [each for each in slots[1:] if each.parent is None and each in needed]
        inner = [each for each in slots if each.parent is not None and each in needed]
        self._places = places = {id(slot): at for at, slot in enumerate([slots[0], *roots, *inner])}
        self._roots = [each.value for each in roots]
        self._steps = [
            _Step(places[id(each.parent)], each.access, each.key, each.matches, places.get(id(each.twin)), each.path)
            for each in inner
        ]
        # Takes the arguments. It gives what the slots hold now, or None if the trace does not suit that.
        self.values = _as_function(self._roots, self._steps, [places[id(each)] for each in distinct])

    def place_of(self, slot: Slot) -> int:
        """Where a slot's value is among `values`. It holds only while the slots that made these guards live."""
        return self._places[id(slot)]

    def first_values(self, slots: Sequence[Slot], arguments: object) -> list[Any]:
        """`values` for the call that was traced, whatever has changed since."""
        values = [arguments] * len(self._places)
        for slot in slots[1:]:
            if (at := self._places.get(id(slot))) is not None:
                holder = values[self._places.get(id(slot.parent), 0)]
                values[at] = slot.access.read(holder, slot.key) if slot.is_argument else slot.value
        return values

    def changed(self, arguments: object) -> Iterator[Hashable]:
        """The paths of the slots that `values` would object to."""
        values = [arguments, *self._roots]
        for parent, access, key, matches, _, path in self._steps:
            values.append(ABSENT)
            with suppress(Exception):
                values[-1] = access.read(values[parent], key)
                if matches is not None and not matches(values[-1]):
                    yield path


def _as_function(
    roots: Sequence[object], steps: Sequence[_Step], distinct: Sequence[int]
) -> Callable[[object], Sequence[Any] | None]:
    scope: dict[str, Any] = SCOPE | {f"v{at}": each for at, each in enumerate(roots, 1)}

    def named(constant: object) -> str:
        scope[name := f"c{len(scope)}"] = constant
        return name

    lines = []
    for at, (parent, access, key, matches, twin, _) in enumerate(steps, 1 + len(roots)):
        lines.append(f"v{at} = {access.expression.format(f'v{parent}', named(key))}")
        if matches is not None:
            lines.append(f"if not ({matches.expression.format(f'v{at}', *map(named, matches.constants))}): return")
        if twin is not None:
            lines.append(f"if v{at} is not v{twin}: return")
    if len(distinct) > 1:
        lines.append(f"if len({{{', '.join(f'id(v{at})' for at in distinct)}}}) < {len(distinct)}: return")
    lines.append(f"return {', '.join(f'v{at}' for at in range(1 + len(roots) + len(steps)))},")
    # If a read fails, the function itself will meet the cause, should that matter.
    exec("def values(v0):\n try:\n  " + "\n  ".join(lines) + "\n except Exception: return", scope)
    return scope.pop("values")  # type: ignore[no-any-return]
