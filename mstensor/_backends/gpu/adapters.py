"""Finds adapters, and what each can do."""

import os
import tempfile
import threading
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from mstensor._backends.gpu import glibc
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS
from mstensor._base.errors import DeviceError, InvalidValueError
from mstensor._base.settings import setting, source_of
from mstensor._base.threads import REQUESTED, environment_defaults

PAGE_ALIGNMENT = 256
_PREFERENCE = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "Unknown", "CPU")
_lock = threading.Lock()
_first_process: int | None = None


@dataclass(frozen=True, eq=False)
class Traits:
    """What decides the form that kernels and transfers take on an adapter."""

    # Hardware wants workgroups that cooperate through shared memory; a software adapter wants long serial threads.
    cooperative: bool
    # Storage buffers can be mapped with no loss. Even on an integrated card, the host reads such memory uncached.
    mappable: bool
    # Its own division and square root round as a processor's do.
    rounds_correctly: bool
    # A wait asks it again and again, for a while. A software adapter needs the core for its work.
    polls: bool
    # Mesa's software adapter maps fresh memory for each dispatch that has a dynamic offset.
    dynamic_offsets: bool
    int64: bool
    float64: bool
    max_buffer: int
    max_binding: int
    max_bindings: int
    max_shared: int  # The bytes that a workgroup's threads can share.
    pool_limit: int
    # The operations in one dispatch. Drivers end one that takes seconds, and Metal does so without a word.
    max_work: int

    def computes(self, dtype: DataType) -> bool:
        """Whether kernels can do arithmetic on `dtype`. They can move any."""
        return WIDTHS[dtype] < 8 or {"f": self.float64, "c": False}.get(KINDS[dtype], self.int64)

    @property
    def page_bytes(self) -> int:
        """The most of a buffer that one binding shows."""
        return self.max_binding // PAGE_ALIGNMENT * PAGE_ALIGNMENT

    @property
    def features(self) -> list[str]:
        wanted = {"mappable-primary-buffers": self.mappable, "shader-int64": self.int64, "shader-f64": self.float64}
        return [name for name, is_wanted in wanted.items() if is_wanted]


def traits_of(adapter: wgpu.GPUAdapter) -> Traits:
    kind, features, limits = adapter.info["adapter_type"], adapter.features, adapter.limits
    return Traits(
        cooperative=kind != "CPU",
        mappable=kind == "CPU" and "mappable-primary-buffers" in features,
        rounds_correctly=kind == "CPU",
        polls=kind != "CPU",
        dynamic_offsets=kind != "CPU",
        int64="shader-int64" in features,
        # NaN is told by its bits, which takes 64-bit integers.
        float64={"shader-f64", "shader-int64"} <= set(features),
        max_buffer=limits["max-buffer-size"],
        max_binding=min(limits["max-storage-buffer-binding-size"], 1 << 31),
        max_bindings=limits["max-storage-buffers-per-shader-stage"],
        max_shared=limits["max-compute-workgroup-storage-size"],
        pool_limit=4 << 30 if kind == "DiscreteGPU" else 512 << 20,
        max_work=1 << (36 if kind == "DiscreteGPU" else 33),
    )


def is_forked() -> bool:
    """Whether this process is the child of one that had started the driver, whose threads a fork leaves behind."""
    return _first_process not in (None, os.getpid())


def refuse_if_forked() -> None:
    if is_forked():
        raise DeviceError(
            "the gpu cannot be used in a process that was forked after its parent used it: "
            "start workers with multiprocessing's 'spawn' method"
        )


def ranked() -> list[wgpu.GPUAdapter]:
    """The usable adapters, best first."""
    refuse_if_forked()
    with _lock:
        return _enumerate()


def best(wanted: int | str | None = None) -> wgpu.GPUAdapter:
    """The adapter at a place in `ranked`, or the first with some text in its summary. None leaves it to the setting."""
    adapters, text = ranked(), setting("adapter") if wanted is None else str(wanted)
    if text:
        return _named(adapters, text, source_of("adapter") if wanted is None else "adapter")
    if not adapters:
        raise DeviceError(
            "expected a Vulkan, Metal or Direct3D 12 adapter for device 'gpu', found none: install your card's driver "
            "or a software one (Debian: mesa-vulkan-drivers libvulkan1), or use device 'cpu'"
        )
    return adapters[0]


def has_hardware() -> bool:
    """Whether `gpu` is a hardware adapter."""
    return bool(ranked() or setting("adapter")) and best().info["adapter_type"] != "CPU"


def summary(adapter: wgpu.GPUAdapter) -> str:
    info = adapter.info
    kind = "software" if info["adapter_type"] == "CPU" else "hardware"
    return f"{info['device']} ({kind}, {info['backend_type']}, {info['description']})"


def driver_environment() -> AbstractContextManager[None]:
    """What a driver should see as it starts."""
    # Mesa prints errors while it looks for a display without the first. The second is for its software adapter.
    return environment_defaults(XDG_RUNTIME_DIR=tempfile.gettempdir(), LP_NUM_THREADS=REQUESTED)


@cache
def _enumerate() -> list[wgpu.GPUAdapter]:
    global _first_process  # noqa: PLW0603
    _first_process = os.getpid()
    glibc.skip_exit_handlers_after_forks()
    # wgpu supports OpenGL only in part, and its driver crashes a forked child at exit, so it is not even loaded.
    with suppress(RuntimeError):  # The program may have started wgpu before us.
        set_instance_extras(backends=["Primary"])
    with driver_environment():
        found = wgpu.gpu.enumerate_adapters_sync()
    usable = [adapter for adapter in found if not adapter.info["backend_type"].startswith("OpenGL")]
    return sorted(usable, key=lambda adapter: _rank(adapter.info["adapter_type"]))


def _named(adapters: list[wgpu.GPUAdapter], text: str, source: str) -> wgpu.GPUAdapter:
    is_place = text.isdecimal() and len(text) <= 2  # A longer number is part of a name, such as 4090.
    for place, adapter in enumerate(adapters):
        if int(text) == place if is_place else text.casefold() in summary(adapter).casefold():
            return adapter
    listing = "; ".join(f"{place}: {summary(adapter)}" for place, adapter in enumerate(adapters)) or "there is none"
    raise InvalidValueError(
        f"expected {source} to be an adapter's number or part of its name ({listing}), got {text!r}"
    )


def _rank(kind: str) -> int:
    return _PREFERENCE.index(kind if kind in _PREFERENCE else "Unknown")
