"""Kernels that move elements without looking at them. They work on bits, so every dtype is exact on every adapter."""

from math import prod

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.elementwise import bits_of, in_pieces
from mstensor._backends.gpu.kernels.strides import Walk, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._ir.task import Call, Kernel
from mstensor._ir.window import Window

_THREADS = 256


def zeroing(context: Context, count: int, dtype: DataType) -> Launch:
    """Fills an array with zeros."""
    bits, pieces = bits_of(dtype)
    quads = -(-count * pieces // 4)
    shader = Shader([], [Binding("out", bits, True)], _THREADS, "if thread < params.quads { out(thread, vec4(0u)); }")
    return context.launch(
        shader,
        -(-quads // _THREADS),
        {"quads": quads},
        lambda first, stop: [(4 * _THREADS * first, 4 * _THREADS * stop)],
    )


def assemble(context: Context, call: Call) -> Kernel:
    size, dtype = call.result.size, call.result.dtype
    sizes = [prod(window.shape) for window in call.params]
    allocate, zero = context.memory.allocator(size, dtype), zeroing(context, size, dtype) if sum(sizes) < size else None
    parts = [
        (at, placing(context, dtype, read.window, window))
        for at, (read, window) in enumerate(zip(call.reads, call.params, strict=True))
        if sizes[at]
    ]

    def run(*data: GpuArray) -> GpuArray:
        out = allocate()
        if zero:
            zero(out)
        for at, place in parts:
            place(data[at], out)
        return out

    return run


def placing(context: Context, dtype: DataType, source: Window, target: Window) -> Launch:
    """Copies a window of one array into a window of another, of the same shape."""
    bits, pieces = bits_of(dtype)
    windows = {"x": in_pieces(source, pieces), "out": in_pieces(target, pieces)}
    params = {f"{name}_offset": window.offset for name, window in windows.items()}
    walk = Walk("c", windows, params)
    params["count"] = count = prod(walk.shape)
    quads = walk.shape[-1] % 4 == 0 and all(
        strides[-1] == 1 and not any(step % 4 for step in (offset, *strides[:-1]))
        for _, strides, offset in walk.windows.values()
    )
    here, there = (f"(params.{name}_offset + {walk.position(name)}){' / 4u' * quads}" for name in windows)
    body = f"""
    {walk.start("thread * 4u")}
    for (var at = thread * 4u; at < min(thread * 4u + 4u, params.count); at += {4 if quads else 1}u) {{
        out({there}, x({here}));
        {walk.advance()}
    }}"""

    def reach(first: int, stop: int) -> list[Span]:
        return [span(window, 4 * _THREADS * first, 4 * _THREADS * stop) for window in windows.values()]

    shader = Shader([Binding("x", bits, quads)], [Binding("out", bits, quads)], _THREADS, body)
    return context.launch(shader, -(-count // (4 * _THREADS)), params, reach)
