"""Bounded caches for what the engine works out once."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class _Recent(dict[Key, Value]):
    """The entries that were used lately. Any other that is asked for becomes the youngest of all."""

    def __init__(self, entries: OrderedDict[Key, tuple[Value, int]]) -> None:
        self._entries = entries

    def __missing__(self, key: Key) -> Value | None:
        try:
            self._entries.move_to_end(key)
            value = self[key] = self._entries[key][0]
        except KeyError:
            return None
        return value


class Cache(Generic[Key, Value]):
    """Drops its least recently used entries when their weights pass `limit`.

    Most hits cost one plain lookup, since a use is noted only once while a quarter of the limit is added. There is no
    lock: threads that race only repeat some work. `on_drop` gets the key and the value of each entry that is dropped.
    """

    def __init__(self, limit: int, on_drop: Callable[[Key, Value], None] | None = None) -> None:
        self.limit, self._on_drop = limit, on_drop
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()
        self._recent: _Recent[Key, Value] = _Recent(self._entries)
        self._weight = self._recent_weight = 0
        self.get: Callable[[Key], Value | None] = self._recent.__getitem__

    def put(self, key: Key, value: Value, weight: int = 1) -> Value:
        """Remember `value`, unless it alone is past the limit, and give it back."""
        if weight > self.limit:
            return value
        self._recent.pop(key, None)
        _, replaced = self._entries.pop(key, (None, 0))
        self._entries[key] = value, weight
        self._weight += weight - replaced
        self._recent_weight += weight
        if 4 * self._recent_weight >= self.limit:
            self._recent_weight = 0
            self._recent.clear()
        with suppress(KeyError):  # Another thread has emptied it.
            while self._weight > self.limit:
                self._forget(*self._entries.popitem(last=False))
        return value

    def drop(self, key: Key) -> None:
        """Forget one entry, if it is there."""
        if (entry := self._entries.pop(key, None)) is not None:
            self._forget(key, entry)

    def _forget(self, key: Key, entry: tuple[Value, int]) -> None:
        self._weight -= entry[1]
        self._recent.pop(key, None)
        if self._on_drop is not None:
            self._on_drop(key, entry[0])

    def clear(self) -> None:
        """Forget every entry."""
        self._entries.clear()
        self._recent.clear()
        self._weight = 0

    def __len__(self) -> int:
        return len(self._entries)


_shared: list[Cache[Any, Any]] = []


def shared_cache(limit: int) -> Cache[Any, Any]:
    """A cache that lasts as long as the process, and that `clear_caches` empties."""
    _shared.append(Cache(limit))
    return _shared[-1]


def clear_caches() -> None:
    """Forget all plans, so that none keeps a closed device alive."""
    for cache in _shared:
        cache.clear()
