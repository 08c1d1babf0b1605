"""The traces of one compiled function, and what it has learned from the calls that none of them suited."""

import itertools
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias
from weakref import ref

from mstensor._base.events import span
from mstensor._base.stats import counters
from mstensor._transforms.replaying import Trace
from mstensor._transforms.tracing import Invocation, NumberNeededError, SharedElementsError, Tracer

Kind: TypeAlias = tuple[Hashable, ...]

_MOST_TRACES = 64
_MOST_VARYING = 1 << 16

next_use = itertools.count(1).__next__
# Two traces must not put substitutes in one slot.
_substituting = threading.RLock()


class Traces:
    """For each kind of arguments, its traces, the newest first."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.by_kind: dict[Kind, tuple[Trace, ...]] = {}
        self.name: str = getattr(f, "__qualname__", type(f).__name__)
        self._f = f
        self._varying: set[Hashable] = set()  # The paths of the slots whose values have changed.
        self._takes_symbols = True
        self._lock = threading.RLock()
        self._misses_in_a_row = 0
        self._last_miss = 0

    def trace(self, kind: Kind, call: Invocation) -> Any:
        """Serve a call by tracing."""
        known = self.by_kind.get(kind, ())
        changed: list[Any] = []
        if known and len(self._varying) < _MOST_VARYING:
            changed = list(known[0].guards.changed(call.given))
            self._varying.update(changed)
        self._count_miss(changed)
        counters.plan_cache_misses += 1
        pinned: set[int] = set()
        symbols = self._takes_symbols
        while True:
            try:
                with _substituting if self._varying else nullcontext(), span("trace", self.name):
                    trace, result = Tracer(call, frozenset(self._varying), pinned, symbols).run(self._f)
                break
            except SharedElementsError as error:
                if error.roots <= pinned:
                    raise
                pinned = pinned | error.roots
            except NumberNeededError:
                symbols = False
        self._takes_symbols = symbols
        if trace is not None:
            self._add(kind, trace)
        self._last_miss = next_use()
        return result

    def _count_miss(self, changed: Sequence[Any]) -> None:
        was_used = any(each.last_used > self._last_miss for traces in list(self.by_kind.values()) for each in traces)
        self._misses_in_a_row = 1 if was_used else self._misses_in_a_row + 1
        if self._misses_in_a_row == _MOST_TRACES + 1:
            cause = f"the value at {_spelt(changed[0])} keeps changing" if changed else "of its shapes or side effects"
            warnings.warn(
                f"{self.name} has been traced at each of its last {_MOST_TRACES} "
                f"calls, because {cause}. That is slower than not compiling it: keep what changes in tensors",
                RuntimeWarning,
                stacklevel=5,
            )

    def _add(self, kind: Kind, trace: Trace) -> None:
        trace.last_used = next_use()
        with self._lock:
            entries = [(each, key) for key, traces in list(self.by_kind.items()) for each in traces]
            dropped = [entry for entry in entries if entry[0].captures is not None and entry[0].captures.are_gone]
            if not dropped and len(entries) >= _MOST_TRACES:
                dropped = [min(entries, key=lambda entry: entry[0].last_used)]
            self.by_kind[self._forgotten_with_its_objects(kind)] = trace, *self.by_kind.get(kind, ())
            for old, key in dropped:
                if others := tuple(each for each in self.by_kind.get(key, ()) if each is not old):
                    self.by_kind[key] = others
                else:
                    self.by_kind.pop(key, None)

    def _forgotten_with_its_objects(self, kind: Kind) -> Kind:
        """An equal key, whose traces go when an object in it does, as with a method's `self`."""
        traces = ref(self)

        def forget(dead: object) -> None:
            if (alive := traces()) is not None:
                for key in list(alive.by_kind):
                    if any(each is dead for each in key):
                        alive.by_kind.pop(key, None)

        return tuple(ref(each(), forget) if type(each) is ref else each for each in kind)


def _spelt(path: Any) -> str:
    """A slot's path, without the steps that mean nothing to a user."""
    keys = []
    while type(path) is tuple:
        path, key = path
        keys += [] if key is None else [repr(key)]
    return "/".join([*(["arguments"] if path == "arguments" else []), *reversed(keys)])
