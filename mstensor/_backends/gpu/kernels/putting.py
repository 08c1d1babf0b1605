"""Writes values into a tensor's elements: a copy's, or its own."""

from math import prod

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import elementwise
from mstensor._backends.gpu.kernels.elementwise import bits_of, in_pieces
from mstensor._backends.gpu.kernels.movement import placing
from mstensor._backends.gpu.kernels.strides import Walk, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import uint32
from mstensor._ir.device import Place
from mstensor._ir.task import Call, Kernel
from mstensor._ir.window import Window

_THREADS = 256


def prepare(context: Context, call: Call) -> Kernel:
    x, *operands = call.reads
    copy = elementwise.prepare(context, elementwise.converting(x, call.result))
    write = writing(context, call.result.dtype, call.params, *(each.window for each in operands))

    def run(data: GpuArray, *others: GpuArray) -> GpuArray:
        out: GpuArray = copy(data)
        write(*others, out)
        return out

    return run


def writing(context: Context, dtype: DataType, place: Place, values: Window, offsets: Window | None = None) -> Launch:
    """Takes the values, the offsets if there are any, and the target."""
    if offsets is None:
        return placing(context, dtype, values, place.window)
    bits, pieces = bits_of(dtype)
    target = in_pieces(place.window, pieces)
    steps = tuple(offsets.strides[0] if axis == place.axis else 0 for axis in range(len(target.shape)))
    windows = {"x": in_pieces(values, pieces), "offsets": Window(target.shape, steps, offsets.offset), "out": target}
    params = {f"{name}_offset": window.offset for name, window in windows.items()}
    walk = Walk("c", windows, params)
    params["count"] = count = prod(walk.shape)
    value, offset, there = (f"params.{name}_offset + {walk.position(name)}" for name in windows)
    body = f"""
    {walk.start("thread * 4u")}
    for (var at = thread * 4u; at < min(thread * 4u + 4u, params.count); at++) {{
        out(offsets({offset}) * {pieces}u + {there}, x({value}));
        {walk.advance()}
    }}"""

    def reach(first: int, stop: int) -> list[Span]:
        return [*(span(windows[name], 4 * _THREADS * first, 4 * _THREADS * stop) for name in ("x", "offsets")), None]

    shader = Shader([Binding("x", bits), Binding("offsets", uint32)], [Binding("out", bits)], _THREADS, body)
    return context.launch(shader, -(-count // (4 * _THREADS)), params, reach)
