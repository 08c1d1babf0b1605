"""Bounded caches for what the engine works out once."""

from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cache(dict[Key, Value]):
    """A dictionary that starts afresh when the weights of its entries pass `limit`.

    A hit costs one plain lookup, with no lock and no bookkeeping. Threads that race only repeat some work.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._weight = 0

    def put(self, key: Key, value: Value, weight: int = 1) -> Value:
        """Remember `value`, unless it alone is past the limit, and give it back."""
        if weight <= self.limit:
            if self._weight + weight > self.limit:
                self.clear()
            self._weight += weight
            self[key] = value
        return value

    def clear(self) -> None:
        self._weight = 0
        super().clear()


_shared: list[Cache[Any, Any]] = []


def shared_cache(limit: int) -> Cache[Any, Any]:
    """A cache that lasts as long as the process, and that `clear_caches` empties."""
    _shared.append(Cache(limit))
    return _shared[-1]


def clear_caches() -> None:
    """Forget all plans, so that none keeps a closed device alive."""
    for cache in _shared:
        cache.clear()
