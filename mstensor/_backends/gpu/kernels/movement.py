"""Kernels that move elements without looking at them. They work on bits, so every dtype is exact on every adapter."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels import elementwise, strides
from mstensor._backends.gpu.kernels.elementwise import Input
from mstensor._backends.gpu.launcher import Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS, uint8, uint16, uint32
from mstensor._base.shapes import around_axis
from mstensor._ir.node import Node
from mstensor._ir.task import Step
from mstensor._ir.window import Window, merge_axes
from mstensor._ops.table import ELEMENTWISE
from mstensor._ops.taking import checked_positions

if TYPE_CHECKING:
    from mstensor._backends.gpu.device import Gpu

_THREADS = 256
# Mesa 22 ends a thread's loops after 65,535 turns.
_MOST_REPEATS = 1 << 14


def _bits(dtype: DataType) -> tuple[DataType, int]:
    """An unsigned type, and how many of it make one element."""
    return {1: (uint8, 1), 2: (uint16, 1), 4: (uint32, 1), 8: (uint32, 2)}[WIDTHS[dtype]]


def _in_pieces(window: Window, pieces: int) -> Window:
    return Window((*window.shape, pieces), (*(stride * pieces for stride in window.strides), 1), window.offset * pieces)


def duplicate(gpu: Gpu, node: Node) -> GpuArray:
    bits, pieces = _bits(node.dtype)
    return _copy_bits(gpu, Input(node.data, bits), node, pieces)


def gather(gpu: Gpu, node: Node, data: GpuArray, window: Window) -> GpuArray:
    bits, pieces = _bits(node.dtype)
    return _copy_bits(gpu, Input(data, bits, _in_pieces(window, pieces)), node, pieces)


def _copy_bits(gpu: Gpu, source: Input, node: Node, pieces: int) -> GpuArray:
    """A copy of bits, padded as `node`'s own dtype needs."""
    out = gpu.memory.allocate(node.size, node.dtype)
    return elementwise.convert(gpu, source, node.size * pieces, source.dtype, out)


def assemble(gpu: Gpu, node: Node, inputs: Sequence[Node]) -> GpuArray:
    bits, pieces = _bits(node.dtype)
    if bits is uint32 and sum(part.size for part in inputs) == node.size:
        out = gpu.memory.allocate(node.size, node.dtype)
    else:
        out = _copy_bits(gpu, Input(0, bits), node, pieces)
    for part, window in zip(inputs, node.params, strict=True):
        if part.size:
            _scatter(gpu, part.data, part.size * pieces, bits, _in_pieces(window, pieces), out)
    return out


def _scatter(gpu: Gpu, source: GpuArray, count: int, bits: DataType, window: Window, out: GpuArray) -> None:
    (window,) = merge_axes([window])

    def reach(first: int, stop: int) -> list[Span]:
        own = 4 * _THREADS * first, 4 * _THREADS * stop
        return [own, strides.span(window, *own)]

    params = [count, *strides.dim_values(window.shape), *strides.window_values(window)]
    gpu.launcher.launch(
        _scatter_kernel(bits, len(window.shape)), -(-count // (4 * _THREADS)), [source, out], params, reach
    )


@cache
def _scatter_kernel(bits: DataType, rank: int) -> Kernel:
    body = f"""
    if thread * 4u >= params.count {{ return; }}
    let values = x(thread);
    {strides.coordinates("thread * 4u", rank)}
    for (var part = 0u; part < min(4u, params.count - thread * 4u); part++) {{
        out({strides.position("out", rank)}, values[part]);
        {strides.advance(rank)}
    }}"""
    params = ["count", *strides.dim_params(rank), *strides.window_params("out", rank)]
    return Kernel([Binding("x", bits, quads=True)], Binding("out", bits), params, _THREADS, body)


def take(gpu: Gpu, node: Node, inputs: Sequence[Node]) -> GpuArray:
    x, indices = inputs
    bits, pieces = _bits(node.dtype)
    _, dim, inner = around_axis(x.shape, node.params)
    # The indices visit the host, since a kernel cannot raise.
    positions = gpu.adopt(checked_positions(gpu.host(indices), dim).astype(np.uint32))
    out, count = gpu.memory.allocate(node.size, node.dtype), node.size * pieces
    gpu.launcher.launch(
        _take_kernel(bits),
        -(-count // (4 * _THREADS)),
        [x.data, positions, out],
        [count, indices.size, inner * pieces, dim],
        lambda first, stop: [None, None, (4 * _THREADS * first, 4 * _THREADS * stop)],
    )
    return out


@cache
def _take_kernel(bits: DataType) -> Kernel:
    body = f"""
    if thread * 4u >= params.count {{ return; }}
    {strides.coordinates("thread * 4u", 3)}
    var values: vec4<u32>;
    for (var part = 0u; part < 4u; part++) {{
        values[part] = x((c0 * params.length + positions(c1)) * params.dim2 + c2);
        {strides.advance(3)}
    }}
    out(thread, values);"""
    inputs = [Binding("x", bits), Binding("positions", uint32)]
    return Kernel(inputs, Binding("out", bits, quads=True), ["count", *strides.dim_params(3), "length"], _THREADS, body)


def untake(gpu: Gpu, node: Node, inputs: Sequence[Node]) -> GpuArray:
    """Each element sums its own slices, in their order, so there are no atomics and every run gives the same bits."""
    slices, indices = inputs
    _, dim, inner = around_axis(node.shape, node.params)
    positions = checked_positions(gpu.host(indices), dim)
    repeats = np.bincount(positions, minlength=dim)
    order = gpu.adopt(np.argsort(positions, kind="stable").astype(np.uint32))
    starts = gpu.adopt(np.cumulative_sum(repeats, dtype=np.uint32, include_initial=True))

    def sum_from(skipped: int) -> GpuArray:
        out = gpu.memory.allocate(node.size, node.dtype)
        gpu.launcher.launch(
            _untake_kernel(node.dtype),
            -(-node.size // _THREADS),
            [slices.data, order, starts, out],
            [node.size, dim, inner, indices.size, skipped],
            lambda first, stop: [None, None, None, (_THREADS * first, _THREADS * stop)],
        )
        return out

    total = sum_from(0)
    for skipped in range(_MOST_REPEATS, repeats.max(), _MOST_REPEATS):
        terms = [Input(total, node.dtype), Input(sum_from(skipped), node.dtype)]
        total = elementwise.run(gpu, (Step(ELEMENTWISE["add"], node.dtype, (0, 1)),), terms, node.size)
    return total


@cache
def _untake_kernel(dtype: DataType) -> Kernel:
    body = f"""
    if thread >= params.count {{ return; }}
    {strides.coordinates("thread", 3)}
    let first = starts(c1) + params.skipped;
    let stop = min(starts(c1 + 1u), first + {_MOST_REPEATS}u);
    var total = {wgsl_type(dtype)}(0);
    for (var at = first; at < stop; at++) {{
        total += slices((c0 * params.length + order(at)) * params.dim2 + c2);
    }}
    out(thread, total);"""
    inputs = [Binding("slices", dtype), Binding("order", uint32), Binding("starts", uint32)]
    return Kernel(inputs, Binding("out", dtype), ["count", *strides.dim_params(3), "length", "skipped"], _THREADS, body)
