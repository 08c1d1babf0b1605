"""Calls of wgpu-native's C functions, where wgpu's Python objects cost more than a card takes for the work."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from math import inf
from typing import Any, TypeAlias

import wgpu
from wgpu.backends.wgpu_native import _api
from wgpu.backends.wgpu_native._api import libf as checked  # Its functions raise wgpu's errors.
from wgpu.backends.wgpu_native._ffi import ffi, lib

from mstensor._base.errors import DeviceError

# A pipeline, a bind group and a grid.
Command: TypeAlias = tuple[Any, Any, tuple[int, int]]
# A buffer and an offset to read, a buffer and an offset to write, and a size.
Copy: TypeAlias = tuple[Any, int, Any, int, int]


def shader_module(device: wgpu.GPUDevice, code: str) -> wgpu.GPUShaderModule:
    """Indices are checked. Loops get no counter against running for ever, which keeps drivers from unrolling them."""
    text = ffi.new("char[]", code.encode())
    source = ffi.new("WGPUShaderSourceWGSL *", [[ffi.NULL, lib.WGPUSType_ShaderSourceWGSL], [text, len(text) - 1]])
    descriptor = ffi.new("WGPUShaderModuleDescriptor *", [ffi.cast("WGPUChainedStruct *", source)])
    module = checked.wgpuDeviceCreateShaderModuleTrusted(
        device._internal, descriptor, lib.WGPUShaderRuntimeChecks_BoundsChecks
    )
    return _api.GPUShaderModule("", module, device)


def bind_group(
    device: wgpu.GPUDevice, layout: Any, windows: Sequence[tuple[Any, int, int]], first: int = 0
) -> wgpu.GPUBindGroup:
    """Each window is a buffer, an offset and a size. Their slots count from `first`."""
    entries = ffi.new(
        "WGPUBindGroupEntry[]",
        [
            (ffi.NULL, slot, buffer._internal, offset, size)
            for slot, (buffer, offset, size) in enumerate(windows, first)
        ],
    )
    fields = {"layout": layout._internal, "entryCount": len(windows), "entries": entries}
    group = checked.wgpuDeviceCreateBindGroup(device._internal, ffi.new("WGPUBindGroupDescriptor *", fields))
    return _api.GPUBindGroup("", group, device)


def write(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, data: Any) -> None:
    """Queue a write of whole words to the start of a buffer."""
    source = ffi.from_buffer(data)
    checked.wgpuQueueWriteBuffer(device.queue._internal, buffer._internal, 0, source, len(source))


def encoded(
    device: wgpu.GPUDevice,
    commands: Sequence[Command],
    params: Sequence[bytes],
    group_at: Callable[[int], Any] | None,
    copy: Copy | None,
) -> Any:
    """Dispatches, and then a copy. Each finds its parameters by the group for their offset, or by a dynamic offset."""
    encoder = ffi.gc(checked.wgpuDeviceCreateCommandEncoder(device._internal, ffi.NULL), lib.wgpuCommandEncoderRelease)
    # These calls only record, so their errors come with the last.
    if commands:
        compute = ffi.gc(lib.wgpuCommandEncoderBeginComputePass(encoder, ffi.NULL), lib.wgpuComputePassEncoderRelease)
        current, offsets, starts = None, ffi.new("uint32_t[1]"), accumulate(map(len, params), initial=0)
        bound = None
        for (pipeline, group, (width, height)), own, offsets[0] in zip(commands, params, starts, strict=False):
            if pipeline is not current:
                lib.wgpuComputePassEncoderSetPipeline(compute, (current := pipeline)._internal)
            lib.wgpuComputePassEncoderSetBindGroup(compute, 0, group._internal, group_at is None, offsets)
            if group_at is not None and own != bound:
                bound = own
                lib.wgpuComputePassEncoderSetBindGroup(compute, 1, group_at(offsets[0])._internal, 0, offsets)
            lib.wgpuComputePassEncoderDispatchWorkgroups(compute, width, height, 1)
        checked.wgpuComputePassEncoderEnd(compute)
    if copy is not None:
        source, start, target, place, size = copy
        checked.wgpuCommandEncoderCopyBufferToBuffer(encoder, source._internal, start, target._internal, place, size)
    return ffi.gc(checked.wgpuCommandEncoderFinish(encoder, ffi.NULL), lib.wgpuCommandBufferRelease)


def submit(device: wgpu.GPUDevice, work: Any) -> None:
    checked.wgpuQueueSubmit(device.queue._internal, 1, [work])


def is_idle(device: wgpu.GPUDevice) -> bool:
    """Whether all that was submitted is done."""
    # The header declares 32 bits, but the library gives one byte and leaves the others as they happen to be.
    return bool(lib.wgpuDevicePoll(device._internal, False, ffi.NULL) & 0xFF)


@contextmanager
def mapped(device: wgpu.GPUDevice, buffer: wgpu.GPUBuffer, mode: int, size: int) -> Iterator[Any]:
    """The first bytes of a buffer, which dangle after the block. Nothing can stop the wait for work that uses it."""
    # An exception keeps its constructor's arguments, and runs no Python to do so. A callback in Python would run a
    # waiting signal handler first, and lose both the status and what the handler raised.
    answer = Exception()
    callback = ffi.callback("WGPUBufferMapCallback", answer.__init__)  # type: ignore[misc]
    request = {"mode": lib.WGPUCallbackMode_AllowProcessEvents, "callback": callback}

    def status(seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while not answer.args and time.monotonic() < deadline:
            lib.wgpuDevicePoll(device._internal, True, ffi.NULL)
        return answer.args[0] if answer.args else 0

    try:
        checked.wgpuBufferMapAsync(buffer._internal, mode, 0, size, request)
        is_idle(device)
        if (found := status(inf)) != lib.WGPUMapAsyncStatus_Success:
            raise DeviceError(f"expected to map a gpu buffer, but it or its device was lost (status {found})")
        yield ffi.buffer(lib.wgpuBufferGetMappedRange(buffer._internal, 0, size), size)
    finally:
        # A submit with a mapped buffer ends the process. A handler may have raised before the request, or after it.
        if status(1) == lib.WGPUMapAsyncStatus_Success:
            checked.wgpuBufferUnmap(buffer._internal)
