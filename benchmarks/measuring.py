"""Times two sides of a comparison in turn, so that both meet the same machine."""

import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from mstensor._base.pool import clear_pools

_SAMPLE_SECONDS = 0.03
_ROW_SECONDS = 4.0
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 31


class MissingPeerError(Exception):
    """The other side of a comparison is not installed, or cannot run here."""


class Contest(NamedTuple):
    """Each side returns only when its work is finished. `check` gets what they returned, and raises if it is wrong."""

    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    check: Callable[[Any, Any], object]


@dataclass(frozen=True)
class Row:
    """A comparison, and the most that our time over theirs should be."""

    work: str
    against: str
    target: float
    prepare: Callable[[], Contest]


@dataclass(frozen=True)
class Result:
    """A row's median times in seconds, or why it has none."""

    work: str
    against: str
    target: float
    ours: float = 0
    theirs: float = 0
    absence: str = ""


def measure(row: Row, seconds: float = _ROW_SECONDS) -> Result:
    """Check both sides' results, then time them interleaved."""
    try:
        ours, theirs, check = row.prepare()
    except MissingPeerError as error:
        return Result(row.work, row.against, row.target, absence=f"missing: {error}")
    for _ in range(3):  # tinygrad's JIT records on its second call and replays from its third.
        check(ours(), theirs())
    samples: list[tuple[float, float]] = []
    deadline = time.perf_counter() + seconds
    while len(samples) < _FEWEST_ROUNDS or (len(samples) < _MOST_ROUNDS and time.perf_counter() < deadline):
        samples.append((sample(ours), sample(theirs)))
    check(ours(), theirs())
    our_times, their_times = zip(*samples, strict=True)
    return Result(row.work, row.against, row.target, statistics.median(our_times), statistics.median(their_times))


def with_mean(results: Iterable[Result], target: float) -> Iterator[Result]:
    """Results against one peer, and then their geometric mean if none is missing."""
    seen = []
    for each in results:
        seen.append(each)
        yield each
    if len(seen) > 1 and not any(each.absence for each in seen):
        ours, theirs = (
            statistics.geometric_mean(times) for times in zip(*((x.ours, x.theirs) for x in seen), strict=True)
        )
        yield Result(f"Geometric mean of those {len(seen)}", seen[0].against, target, ours, theirs)


def sample(side: Callable[[], Any]) -> float:
    """Seconds for one call, after another has warmed the caches and pools that the other side emptied."""
    start = time.perf_counter()
    side()
    calls = max(1, min(5000, int(_SAMPLE_SECONDS / (time.perf_counter() - start))))
    start = time.perf_counter()
    for _ in range(calls):
        side()
    return (time.perf_counter() - start) / calls


def peak_bytes(work: Callable[[], Any]) -> int:
    """The most that Python, NumPy and our kernels have allocated at once during a second call, from empty pools."""
    work()
    clear_pools()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
