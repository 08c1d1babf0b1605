"""Kernels that move elements without looking at them. They work on bits, so every dtype is exact on every adapter."""

from math import prod

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels import elementwise, indices
from mstensor._backends.gpu.kernels.elementwise import bits_of, in_pieces
from mstensor._backends.gpu.kernels.strides import Walk, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import uint32
from mstensor._base.shapes import around_axis
from mstensor._ir.node import given
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window, whole
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.taking import checked_positions

_THREADS = 256
# Mesa 22 ends a thread's loops after 65,535 turns.
_MOST_REPEATS = 1 << 14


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


def take(context: Context, call: Call) -> Kernel:
    x, chosen = call.reads
    bits, pieces = bits_of(call.result.dtype)
    _, dim, inner = around_axis(x.window.shape, call.params)
    count, quads = call.result.size * pieces, inner * pieces % 4 == 0
    values = "x(source(thread * 4u) / 4u)"
    if not quads:
        values = f"vec4({', '.join(f'x(source(min(thread * 4u + {part}u, params.count - 1u)))' for part in range(4))})"
    source = """
fn source(at: u32) -> u32 {
    let slice = at / params.inner;
    return (slice / params.taken * params.dim + positions(slice % params.taken)) * params.inner + at % params.inner;
}"""
    body = f"if thread * 4u < params.count {{ out(thread, {values}); }}"
    inputs = [Binding("x", bits, quads), Binding("positions", uint32)]
    launch = context.launch(
        Shader(inputs, [Binding("out", bits, quads=True)], _THREADS, body, source),
        -(-count // (4 * _THREADS)),
        {"count": count, "taken": chosen.spec.size, "inner": inner * pieces, "dim": dim},
        lambda first, stop: [None, None, (4 * _THREADS * first, 4 * _THREADS * stop)],
        exact=call.exact,
    )
    positions = indices.positions(context, chosen.spec, dim, call.exact)
    allocate = context.memory.allocator(call.result.size, call.result.dtype)

    def run(data: GpuArray, unchecked: GpuArray) -> GpuArray:
        launch(data, positions(unchecked), out := allocate())
        return out

    return run


def untake(context: Context, call: Call) -> Kernel:
    """Each element sums its own slices, in their order, so there are no atomics and every run gives the same bits."""
    result, chosen = call.result, call.reads[1].spec
    _, dim, inner = around_axis(result.shape, call.params)
    body = f"""
    if thread >= params.count {{ return; }}
    let position = thread / params.inner % params.dim;
    let earlier = thread / params.inner / params.dim * params.taken;
    let first = starts(position) + params.skipped;
    var total = {wgsl_type(result.dtype)}(0);
    for (var at = first; at < min(starts(position + 1u), first + {_MOST_REPEATS}u); at++) {{
        total += slices((earlier + order(at)) * params.inner + thread % params.inner);
    }}
    out(thread, total);"""
    inputs = [Binding("slices", result.dtype), Binding("order", uint32), Binding("starts", uint32)]
    launch = context.launch(
        Shader(inputs, [Binding("out", result.dtype)], _THREADS, body),
        -(-result.size // _THREADS),
        {"count": result.size, "dim": dim, "inner": inner, "taken": chosen.size},
        lambda first, stop: [None, None, None, (_THREADS * first, _THREADS * stop)],
        late=["skipped"],
    )
    allocate = context.memory.allocator(result.size, result.dtype)
    terms, step = (Read(result, whole(result.shape)),) * 2, Step(ELEMENTWISE["add"], result.dtype, (0, 1))
    add = elementwise.prepare(context, Loop(result.shape, (), terms, (step,), (Write(result, 2),), exact=True))

    def run(slices: GpuArray, unchecked: GpuArray) -> GpuArray:
        positions = checked_positions(context.host(given(chosen, unchecked)), dim).reshape(-1)
        repeats = np.bincount(positions, minlength=dim)
        order = context.upload(np.argsort(positions, kind="stable").astype(np.uint32))
        starts = context.upload(np.cumulative_sum(repeats, dtype=np.uint32, include_initial=True))
        launch(slices, order, starts, total := allocate(), late=bytes(4))
        for skipped in range(_MOST_REPEATS, repeats.max(), _MOST_REPEATS):
            launch(slices, order, starts, more := allocate(), late=np.uint32(skipped).tobytes())
            total = add(total, more)
        return total

    return run
