"""Pooling, and the copies of patches that gradients are made of. A thread for each result loops over what it needs."""

from math import prod

import numpy as np

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES
from mstensor._base.shapes import Shape
from mstensor._ir.task import Call, Kernel
from mstensor._ops.pooling import MAX_POOL
from mstensor._ops.sliding import Slide, Sliding
from mstensor._ops.table import ELEMENTWISE

_MOST_TURNS = 60_000  # Mesa 22 ends a thread's loops after 65,535.


def sliding_params(sliding: Sliding, pictures: Shape, outputs: Shape) -> dict[str, int]:
    """`down_taps`, `across_stride` and so on, with each axis's `length` and `outputs`."""
    return {
        f"{axis}_{name}": value
        for axis, slide, length, count in zip(("down", "across"), sliding, pictures[-2:], outputs[-2:], strict=True)
        for name, value in (slide._asdict() | {"length": length, "outputs": count}).items()
    }


def position(axis: str, output: str, tap: str) -> str:
    """Where a tap of an output reads. One before the start wraps round, so it is past the end too."""
    return f"{output} * params.{axis}_stride + {tap} * params.{axis}_dilation - params.{axis}_padding"


def pool(context: Context, call: Call) -> Kernel:
    pictures, result, dtype = call.reads[0].window.shape, call.result, call.result.dtype
    lowest = -np.inf if KINDS[dtype] == "f" else np.iinfo(NUMPY_TYPES[dtype]).min
    combine, start = ("maximum", lowest) if call.op is MAX_POOL else ("add", 0)
    params = sliding_params(call.params, pictures, result.shape) | _number("start", start, dtype)
    body = f"""
    if thread >= params.count {{ return; }}
    let across = thread % params.across_outputs;
    let down = thread / params.across_outputs % params.down_outputs;
    let plane = thread / params.across_outputs / params.down_outputs;
    var total = {expressions.scalar("start", dtype)};
    for (var i = 0u; i < params.down_taps; i++) {{
        let row = {position("down", "down", "i")};
        for (var j = 0u; j < params.across_taps; j++) {{
            let column = {position("across", "across", "j")};
            if (row < params.down_length) & (column < params.across_length) {{
                let next = x((plane * params.down_length + row) * params.across_length + column);
                total = {expressions.apply(ELEMENTWISE[combine], ["total", "next"], dtype, dtype)};
            }}
        }}
    }}
    out(thread, total);"""
    turns = prod(each.taps + 1 for each in call.params)
    return _kernel(context, call, body, params, turns, (prod(result.shape[2:]), prod(pictures[2:])))


def unfold(context: Context, call: Call) -> Kernel:
    (sliding, fill), pictures, result = call.params, call.reads[0].window.shape, call.result
    params = sliding_params(sliding, pictures, result.shape) | _number("fill", fill, result.dtype)
    params |= {"batch": pictures[0], "channels": pictures[1]}
    body = f"""
    if thread >= params.count {{ return; }}
    let line = thread / params.across_outputs;
    let picture = line / params.down_outputs % params.batch;
    let tap = line / params.down_outputs / params.batch;
    let row = {position("down", "line % params.down_outputs", "(tap / params.across_taps % params.down_taps)")};
    let column = {position("across", "thread % params.across_outputs", "(tap % params.across_taps)")};
    let plane = picture * params.channels + tap / params.across_taps / params.down_taps;
    var value = {expressions.scalar("fill", result.dtype)};
    if (row < params.down_length) & (column < params.across_length) {{
        value = x((plane * params.down_length + row) * params.across_length + column);
    }}
    out(thread, value);"""
    return _kernel(context, call, body, params, 1, (result.size, prod(pictures)))


def fold(context: Context, call: Call) -> Kernel:
    """Each pixel gathers its own terms, so there are no atomics and every run gives the same bits."""
    patches, result = call.reads[0].window.shape, call.result
    params = sliding_params(call.params, result.shape, patches)
    params |= {"batch": result.shape[0], "channels": result.shape[1]}
    (down, rows), (across, columns) = map(_readers, ("down", "across"), call.params)
    body = f"""
    if thread >= params.count {{ return; }}
    let across_place = thread % params.across_length + params.across_padding;
    let down_place = thread / params.across_length % params.down_length + params.down_padding;
    let plane = thread / params.across_length / params.down_length;
    var total = {expressions.wgsl_type(result.dtype)}(0);
    {down}
        {across}
            let tap = (plane % params.channels * params.down_taps + down_tap) * params.across_taps + across_tap;
            let line = (tap * params.batch + plane / params.channels) * params.down_outputs + down_output;
            let next = x(line * params.across_outputs + across_output);
            total = {expressions.apply(ELEMENTWISE["add"], ["total", "next"], result.dtype, result.dtype)};
        }}}}
    }}}}
    out(thread, total);"""
    blocks = (prod(result.shape[2:]), prod(patches[1:]))
    return _kernel(context, call, body, params, (rows + 1) * (columns + 1), blocks, patches[0])


def _readers(axis: str, slide: Slide) -> tuple[str, int]:
    """Opens two blocks, which run for each tap and output that read a place. Also gives the number of turns."""
    place, stride, dilation = f"{axis}_place", f"params.{axis}_stride", f"params.{axis}_dilation"
    tap, output, near = f"{axis}_tap", f"{axis}_output", -(-slide.span // slide.stride)
    # Go through the taps or through the nearby outputs, whichever are fewer.
    bound = f"turn < params.{axis}_taps"
    found = f"let {tap} = turn; let {output} = ({place} - turn * {dilation}) / {stride};"
    if near < slide.taps:
        bound = f"turn * {stride} <= (params.{axis}_taps - 1u) * {dilation}"
        found = f"let {output} = {place} / {stride} - turn; let {tap} = ({place} - {output} * {stride}) / {dilation};"
    reads = f"({output} < params.{axis}_outputs) & ({tap} < params.{axis}_taps)"
    reads += f" & ({output} * {stride} + {tap} * {dilation} == {place})"
    return f"for (var turn = 0u; {bound}; turn++) {{ {found} if {reads} {{", min(near, slide.taps)


def _number(name: str, value: float, dtype: DataType) -> dict[str, int]:
    return dict(zip(expressions.scalar_params(name, dtype), expressions.scalar_words(value, dtype), strict=True))


def _kernel(
    context: Context, call: Call, body: str, params: dict[str, int], turns: int, blocks: Shape, period: int = 0
) -> Kernel:
    """Each block of `blocks[0]` results reads a block of `blocks[1]` elements, starting again after `period` blocks."""
    if turns > _MOST_TURNS:
        raise BeyondAdapterError
    size, dtype, threads = call.result.size, call.result.dtype, 256 if context.traits.cooperative else 64

    def reach(first: int, stop: int) -> list[Span]:
        first, stop = first * threads, min(stop * threads, size)
        (lap, low), (last_lap, high) = (divmod(each // blocks[0], period or size) for each in (first, stop - 1))
        return [(low * blocks[1], (high + 1) * blocks[1]) if lap == last_lap else None, (first, stop)]

    shader = Shader([Binding("x", dtype)], [Binding("out", dtype)], threads, body)
    return kernel_of(context, call, shader, -(-size // threads), params | {"count": size}, reach, work=size * turns)
