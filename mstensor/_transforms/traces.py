"""The traces of one compiled function, and what it has learned from the calls that none of them suited."""

import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeAlias
from weakref import ref

from mstensor._base.caches import Cache
from mstensor._base.events import span
from mstensor._base.stats import counters
from mstensor._transforms.replaying import Trace
from mstensor._transforms.tracing import Invocation, NumberNeededError, SharedElementsError, Tracer

Kind: TypeAlias = tuple[Hashable, ...]

_MOST_TRACES = 64
_MOST_VARYING = 1 << 16

# Two traces must not put substitutes in one slot.
_substituting = threading.RLock()


class Traces:
    """For each kind of arguments, its traces, the newest first."""

    def __init__(self, f: Callable[..., Any]) -> None:
        self.by_kind: dict[Kind, tuple[Trace, ...]] = {}
        self.recent: Cache[Trace, Kind] = Cache(_MOST_TRACES, partial(_remove, self.by_kind))
        self.misses_in_a_row = 0
        self.name: str = getattr(f, "__qualname__", type(f).__name__)
        self._f = f
        self._varying: set[Hashable] = set()  # The paths of the slots whose values have changed.
        self._takes_symbols = True
        self._lock = threading.RLock()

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
        return result

    def _count_miss(self, changed: Sequence[Any]) -> None:
        self.misses_in_a_row += 1
        if self.misses_in_a_row == _MOST_TRACES + 1:
            cause = f"the value at {_spelt(changed[0])} keeps changing" if changed else "of its shapes or side effects"
            warnings.warn(
                f"{self.name} has been traced at each of its last {_MOST_TRACES} "
                f"calls, because {cause}. That is slower than not compiling it: keep what changes in tensors",
                RuntimeWarning,
                stacklevel=5,
            )

    def _add(self, kind: Kind, trace: Trace) -> None:
        with self._lock:
            for each in [each for traces in list(self.by_kind.values()) for each in traces]:
                if each.captures.are_gone:
                    self.recent.drop(each)
            kind = self._forgotten_with_its_objects(kind)
            self.by_kind[kind] = trace, *self.by_kind.get(kind, ())
            self.recent.put(trace, kind)

    def _forgotten_with_its_objects(self, kind: Kind) -> Kind:
        """An equal key, whose traces go when an object in it does, as with a method's `self`."""
        traces = ref(self)

        def forget(dead: object) -> None:
            if (alive := traces()) is not None:
                for key in list(alive.by_kind):
                    if any(each is dead for each in key):
                        for trace in alive.by_kind.pop(key, ()):
                            alive.recent.drop(trace)

        return tuple(ref(each(), forget) if type(each) is ref else each for each in kind)


def _remove(by_kind: dict[Kind, tuple[Trace, ...]], trace: Trace, kind: Kind) -> None:
    if others := tuple(each for each in by_kind.get(kind, ()) if each is not trace):
        by_kind[kind] = others
    else:
        by_kind.pop(kind, None)


def _spelt(path: Any) -> str:
    """A slot's path, without the steps that mean nothing to a user."""
    keys = []
    while type(path) is tuple:
        path, key = path
        keys += [] if key is None else [repr(key)]
    return "/".join([*(["arguments"] if path == "arguments" else []), *reversed(keys)])
