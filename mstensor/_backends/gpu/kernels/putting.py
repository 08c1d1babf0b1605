"""Moves elements between a place in a tensor and a tensor of their own. The place's start comes with each call."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import elementwise
from mstensor._backends.gpu.kernels.elementwise import bits_of, in_pieces
from mstensor._backends.gpu.kernels.strides import Walk, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import uint32
from mstensor._ir.task import Call, Kernel
from mstensor._ir.window import Window, whole
from mstensor._ops.putting import PUT

_THREADS = 256


def prepare(context: Context, call: Call) -> Kernel:
    """The kernel of a put or a get."""
    if call.op is not PUT:
        read = _mover(context, call, whole(call.result.shape))
        allocate = context.memory.allocator(call.result.size, call.result.dtype)

        def get(x: GpuArray, *where: Any) -> GpuArray:
            read(int(where[-1]), x, *where[:-1], out := allocate())
            return out

        return get
    write = _mover(context, call, call.reads[1].window)
    copy = None if call.donated else elementwise.prepare(context, elementwise.converting(call.reads[0], call.result))

    def put(x: GpuArray, values: GpuArray, *where: Any) -> GpuArray:
        out = x if copy is None else copy(x)
        write(int(where[-1]), values, *where[:-1], out)
        return out

    return put


def _mover(context: Context, call: Call, values: Window) -> Callable[..., None]:
    """Takes the start, and then the source, the offsets if there are any, and the target."""
    (window, moving_axis), is_put = call.params, call.op is PUT
    bits, pieces = bits_of(call.result.dtype)
    windows = {"values": in_pieces(values, pieces), "place": in_pieces(window, pieces)}
    if has_offsets := len(call.reads) - is_put > 2:
        offsets, shape = call.reads[-2].window, windows["place"].shape
        steps = tuple(offsets.strides[0] if axis == moving_axis else 0 for axis in range(len(shape)))
        windows["offsets"] = Window(shape, steps, offsets.offset)
    params = {f"{name}_offset": each.offset for name, each in windows.items() if name != "place"}
    walk = Walk("c", windows, params)
    params["count"] = count = prod(walk.shape)
    at = {name: f"(params.{name}_offset + {walk.position(name)})" for name in windows}
    if has_offsets:
        at["place"] += f" + offsets({at['offsets']}) * {pieces}u"
    source, target = ("values", "place") if is_put else ("place", "values")
    lies_in_quads = walk.shape[-1] % 4 == 0 and all(
        strides[-1] == 1 and not any(step % 4 for step in (offset, *strides[:-1]))
        for _, strides, offset in walk.windows.values()
    )

    def launch_for(quads: bool, start: int = 0) -> Launch:
        body = f"""
    {walk.start("thread * 4u")}
    for (var at = thread * 4u; at < min(thread * 4u + 4u, params.count); at += {4 if quads else 1}u) {{
        out({at[target]}{" / 4u" * quads}, x({at[source]}{" / 4u" * quads}));
        {walk.advance()}
    }}"""
        placed = {**windows, "place": windows["place"]._replace(offset=start)}

        def reach(first: int, stop: int) -> list[Span]:
            return [
                None
                if has_offsets and name == "place"
                else span(placed[name], 4 * _THREADS * first, 4 * _THREADS * stop)
                for name in (source, *["offsets"] * has_offsets, target)
            ]

        inputs = [Binding("x", bits, quads), *[Binding("offsets", uint32)] * has_offsets]
        shader = Shader(inputs, [Binding("out", bits, quads)], _THREADS, body)
        return context.launch(shader, -(-count // (4 * _THREADS)), params, reach, late=["place_offset"])

    for_any_start, page_bytes = cache(launch_for), context.traits.page_bytes

    def move(start: int, *arrays: GpuArray) -> None:
        start *= pieces
        quads = lies_in_quads and not has_offsets and start % 4 == 0
        # Which pages of a large tensor are bound depends on the start.
        is_paged = arrays[-1 if is_put else 0].slab.size > page_bytes
        launch = launch_for(quads, start) if is_paged else for_any_start(quads)
        launch(*arrays, late=[np.uint32(start)])

    return move
