"""The numbers that dispatches take. Those of one submit lie one after another in one buffer."""

from typing import Any

import wgpu

from mstensor._backends.gpu import native

_WINDOW = 4096  # The most bytes that one dispatch has.
# Where each offset has a bind group, this bounds their number.
_FIXED_ALIGNMENT = 256


class Parameters:
    """A shader finds its own by a dynamic offset in its first binding, or else by a second bind group."""

    def __init__(self, device: wgpu.GPUDevice, dispatches: int, dynamic_offsets: bool) -> None:
        self._device = device
        self._buffer = device.create_buffer(size=(dispatches + 2) * _WINDOW, usage="UNIFORM|COPY_DST")
        self._written = b""  # Work that repeats often has the same, and a write costs half a submit.
        self._alignment = device.limits["min-uniform-buffer-offset-alignment"] if dynamic_offsets else _FIXED_ALIGNMENT
        self._groups: dict[int, wgpu.GPUBindGroup] = {}
        kind = {"type": "uniform", "has_dynamic_offset": dynamic_offsets}
        entry = {"binding": 0, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
        # What they add to a pipeline's first layout, to its other layouts, and to its first bind group.
        self.entries = [entry] if dynamic_offsets else []
        self.layouts = [] if dynamic_offsets else [device.create_bind_group_layout(entries=[entry])]
        self.windows = [(self._buffer, 0, _WINDOW)] if dynamic_offsets else []

    def padded(self, params: bytes) -> bytes:
        return params + bytes(-len(params) % self._alignment)

    def write(self, params: bytes) -> None:
        """Queue those of the next submit."""
        if params != self._written:
            native.write(self._device, self._buffer, params)
            self._written = params

    def group_at(self, offset: int) -> Any:
        """The second bind group, for those that start at `offset`."""
        if offset not in self._groups:
            self._groups[offset] = native.bind_group(self._device, self.layouts[0], [(self._buffer, offset, _WINDOW)])
        return self._groups[offset]

    def release(self) -> None:
        """Let go of the device."""
        self._device = self._buffer = None
        self._groups, self.layouts, self.windows = {}, [], []
