"""Process-wide counters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass


class _Counters:
    # No lock: finalizers update these, and the interpreter does not switch threads inside `counter += number`.
    def __init__(self) -> None:
        self.live_tensors = self.live_bytes = self.gpu_dispatches = self.host_fallbacks = 0
        self.gpu_bytes = self.live_models = 0
        self.plan_cache_hits = self.plan_cache_misses = self.disk_cache_hits = self.disk_cache_misses = 0


counters = _Counters()
# Each gives the number and the bytes of tensors that Python has not seen yet, as Java keeps its new ones.
kept_elsewhere: list[Callable[[], tuple[int, int]]] = []


@dataclass(frozen=True, eq=False)
class Stats(Mapping[str, int]):
    """The counters at one moment, as attributes and as a mapping."""

    live_tensors: int
    """Tensors that are neither freed nor collected. Views do not count."""
    live_bytes: int
    """The size of their values."""
    gpu_dispatches: int
    """Kernels launched on any adapter so far."""
    host_fallbacks: int
    """Ops on `gpu` tensors so far that NumPy ran because the adapter cannot."""

    def __getitem__(self, name: str) -> int:
        value: int = asdict(self)[name]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(asdict(self))

    def __len__(self) -> int:
        return len(asdict(self))


def stats() -> Stats:
    """Count this process's live tensors and the work done on adapters."""
    others = [count() for count in kept_elsewhere]
    tensors, nbytes = map(sum, zip((counters.live_tensors, counters.live_bytes), *others, strict=True))
    return Stats(tensors, nbytes, counters.gpu_dispatches, counters.host_fallbacks)
