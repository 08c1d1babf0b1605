"""Process-wide counters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass

from mstensor._base.limits import on_cpu, on_gpu


class _Counters:
    # No lock: finalizers update these, and the interpreter does not switch threads inside `counter += number`.
    def __init__(self) -> None:
        self.live_tensors = self.gpu_dispatches = self.host_fallbacks = 0
        self.live_models = 0
        self.plan_cache_hits = self.plan_cache_misses = self.disk_cache_hits = self.disk_cache_misses = 0


counters = _Counters()
# Each gives the number, the cpu bytes and the gpu bytes of tensors that Python has not seen yet: Java's new ones.
kept_elsewhere: list[Callable[[], tuple[int, int, int]]] = []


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
    cpu_bytes: int
    """The part of `live_bytes` that is on `cpu`."""
    gpu_bytes: int
    """The part that is on any adapter."""
    live_models: int
    """Models and runners that are open."""
    plan_cache_hits: int
    """Calls so far of a compiled function, or of a model on our engine, that found a plan for their shapes."""
    plan_cache_misses: int
    """Those that had to trace one."""
    disk_cache_hits: int
    """Native kernels so far that were read from the disk cache."""
    disk_cache_misses: int
    """Those that it lacked, and that were compiled."""

    def __getitem__(self, name: str) -> int:
        value: int = asdict(self)[name]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(asdict(self))

    def __len__(self) -> int:
        return len(asdict(self))


def stats() -> Stats:
    """Count this process's live tensors and models, its cache hits, and the work done on adapters."""
    others = [count() for count in kept_elsewhere]
    tensors, cpu, gpu = map(sum, zip((counters.live_tensors, on_cpu.nbytes, on_gpu.nbytes), *others, strict=True))
    return Stats(**vars(counters) | {"live_tensors": tensors}, live_bytes=cpu + gpu, cpu_bytes=cpu, gpu_bytes=gpu)
