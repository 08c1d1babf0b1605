"""Turns what a user passes as `device=` into a device."""

from __future__ import annotations

import os
import threading
from types import ModuleType
from typing import TYPE_CHECKING, Self, TypeAlias
from weakref import WeakValueDictionary

from mstensor._backends.cpu.device import CPU
from mstensor._base.errors import DeviceError, InvalidTypeError, InvalidValueError
from mstensor._ir.device import Device

if TYPE_CHECKING:
    import wgpu

    from mstensor._backends.gpu.device import Gpu

_lock = threading.RLock()
_default: Device | None = None
_shared_gpu: Gpu | None = None
_why_default = ""  # Empty if the user named the default.


class GPUContext:
    """A GPU device of its own, to pass as `device=`. Closing it frees every tensor on it.

    `adapter` is a number from `mstensor doctor` or part of a name. Without it, the context is on the adapter of `gpu`.
    """

    def __init__(self, adapter: int | str | None = None) -> None:
        if isinstance(adapter, bool) or not isinstance(adapter, int | str | None):
            raise InvalidTypeError(f"expected an adapter's number or name, got {type(adapter).__name__}")
        self._gpu = _open_gpu("context", adapter)
        self._gpu.tensors = WeakValueDictionary()

    @property
    def device(self) -> wgpu.GPUDevice:
        """The wgpu device, for running your own kernels on `Tensor.buffer`."""
        self._gpu.queue.check()
        return self._gpu.queue.device

    def close(self) -> None:
        """Free the context's tensors and release its device. Closing again does nothing."""
        self._gpu.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return repr(self._gpu)


DeviceLike: TypeAlias = str | GPUContext | Device | None


def resolve_device(device: DeviceLike) -> Device:
    """The device that `device` names. None is the default."""
    if device is None:
        return _default or _choose_default()
    if isinstance(device, Device):
        return device
    if isinstance(device, GPUContext):
        return device._gpu
    if device == "cpu":
        return CPU
    # What `str(tensor.device)` gives names the device too.
    if device == "gpu" or (_shared_gpu is not None and device == str(_shared_gpu)):
        return _gpu()
    raise InvalidValueError(f"expected the device 'cpu', 'gpu' or a GPUContext, got {device!r}")


def set_default_device(device: DeviceLike) -> None:
    """Overrule `MSTENSOR_DEVICE`."""
    global _default, _why_default
    _default, _why_default = resolve_device(device), ""


def default_summary() -> str:
    """The default device, and why it is that one unless the user named it."""
    device = resolve_device(None)
    return f"{device}: {_why_default}" if _why_default else str(device)


def adapter_summaries() -> list[str]:
    """One line for each adapter that wgpu finds, the best first, with its number."""
    adapters = _adapters()
    return [f"{place}: {adapters.summary(adapter)}" for place, adapter in enumerate(adapters.ranked())]


def _choose_default() -> Device:
    global _default, _why_default
    name = os.environ.get("MSTENSOR_DEVICE")
    if not name:
        _default, _why_default = _best_that_works()
    elif name in ("cpu", "gpu"):
        set_default_device(name)
    else:
        raise InvalidValueError(f"expected MSTENSOR_DEVICE to be 'cpu' or 'gpu', got {name!r}")
    return resolve_device(None)


def _best_that_works() -> tuple[Device, str]:
    try:
        return (_gpu(), "the best adapter") if _adapters().has_hardware() else (CPU, "there is no hardware adapter")
    except (DeviceError, MemoryError) as error:
        return CPU, " ".join(str(error).split())


def _choose_again_after_fork() -> None:
    global _default  # noqa: PLW0603
    if _why_default:
        _default = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_choose_again_after_fork)


def _adapters() -> ModuleType:
    try:
        from mstensor._backends.gpu import adapters
    except (ImportError, OSError, RuntimeError) as error:
        raise DeviceError(f"expected wgpu to load for device 'gpu', got: {error}") from error
    return adapters


def _gpu() -> Gpu:
    global _shared_gpu  # noqa: PLW0603
    if _shared_gpu is None:
        with _lock:
            _shared_gpu = _shared_gpu or _open_gpu("")
    return _shared_gpu


def _open_gpu(role: str, adapter: int | str | None = None) -> Gpu:
    _adapters()
    from mstensor._backends.gpu.device import Gpu

    return Gpu(role, wanted=adapter)
