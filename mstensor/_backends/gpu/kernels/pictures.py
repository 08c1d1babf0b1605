"""From a picture's raw bytes to a model's input: one kernel if it is resized bilinearly, and otherwise three."""

from collections.abc import Sequence
from functools import cache
from math import floor
from string import Template
from typing import NamedTuple

import numpy as np

from mstensor._backends.gpu import library
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import scalar_words
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS, float16, float32, uint8, uint32
from mstensor._ir.task import Call, Kernel
from mstensor._ops.pictures.painting import Painting
from mstensor._ops.pictures.resampling import BILINEAR, Filter, ResizedAxis, Taps, goes_down_first

_NV12 = 0  # In place of a number of channels.
_HALVES = -1  # Likewise: four float16 for each pixel, between two passes.
_PAIRS = {_NV12: "nv12_pair", 1: "grey_pair", 3: "packed_pair", 4: "word_pair"}
_YUV_PARAMS = ("luma_floor", "luma_zero", "luma_gain", "red_v", "green_u", "green_v", "blue_u")
_SOURCE_PARAMS = ("row_bytes", "chroma_start", *_YUV_PARAMS)
_PAINT_PARAMS = (
    *_SOURCE_PARAMS,
    *("width", "height"),
    *(f"{axis}_{name}" for axis in "xy" for name in ("margin", "count", "length", "from", "whole", "lead", "part")),
    *(f"{name}_{channel}" for name in ("padding", "gain", "bias") for channel in "rgb"),
)
_PASS_PARAMS = (*_SOURCE_PARAMS, "count", "width", "taps", "skipped")
_PASS_THREADS = 64


class _Bytes(NamedTuple):
    """A picture's bytes. `yuv` has NV12's constants, in the order of `_YUV_PARAMS`."""

    data: GpuArray
    channels: int
    is_bgr: bool
    row_bytes: int
    chroma_start: int = 0
    yuv: Sequence[float] = (0.0,) * len(_YUV_PARAMS)

    @property
    def params(self) -> list[int]:
        return [self.row_bytes, self.chroma_start, *scalar_words(self.yuv, float32)]


def prepare(gpu: Context, call: Call) -> Kernel:
    painting: Painting = call.params
    frame, result, shape = painting.nv12, call.result, call.reads[0].window.shape
    levels = scalar_words([*painting.padding, *painting.gain, *painting.bias], float32)
    # A software adapter runs eight threads as one vector, and gains nothing from more.
    form = painting.is_planar, result.dtype, painting.width % 4 == 0, 128 if gpu.traits.cooperative else 8

    def run(data: GpuArray) -> GpuArray:
        across, down = painting.across, painting.down
        if frame:
            source = _Bytes(data, _NV12, painting.reverses, frame.row_stride, frame.chroma_start, frame.yuv)
        else:
            channels = (*shape, 1)[2]
            source = _Bytes(data, channels, painting.reverses, shape[1] * channels)
        if painting.resize != BILINEAR:
            source = _filtered(gpu, source, across, down, painting.resize)
            across, down = (ResizedAxis(each.kept, each.kept, 0, each.kept, each.margin) for each in (across, down))
        params = [*source.params, painting.width, painting.height, *_walk(across), *_walk(down), *levels]
        out = gpu.empty(result.shape, result.dtype)
        shader = _painter(source.channels, source.is_bgr, *form)
        gpu.launch(shader, painting.height, dict(zip(_PAINT_PARAMS, params, strict=True)))(source.data, out)
        return out

    return run


def _walk(axis: ResizedAxis) -> list[int]:
    """The start and the step each come in two parts, as one float32 would drift across a large picture."""
    start = (axis.skipped + 0.5) * axis.step - 0.5
    whole, rest = divmod(axis.length, axis.scaled)
    first = max(0, floor(start))
    fractions = scalar_words([start - first, rest / axis.scaled], float32)
    return [axis.margin, axis.kept, axis.length, first, whole, *fractions]


def _filtered(gpu: Context, source: _Bytes, across: ResizedAxis, down: ResizedAxis, resize: Filter) -> _Bytes:
    """The kept part of the resized picture, after a pass along each axis."""
    is_down = goes_down_first(across, down)
    early, late = map(resize.taps, (down, across) if is_down else (across, down))
    read = range(late.first[0], late.first[-1] + late.weights.shape[1])
    # Between the passes Pillow keeps bytes, and OpenCV keeps the overshoot.
    between = _filter_pass(gpu, source, early, is_down, read, uint8 if resize.antialiases else float16)
    late = Taps(late.first - read.start, late.weights)
    return _filter_pass(gpu, between, late, not is_down, range(len(early.first)), uint8)


def _filter_pass(gpu: Context, source: _Bytes, taps: Taps, is_down: bool, lines: range, dtype: DataType) -> _Bytes:
    """Resize some columns, or else some rows."""
    length, tap_count = taps.weights.shape
    width, count = len(lines) if is_down else length, len(lines) * length
    table = np.column_stack([taps.first.astype(np.uint32), taps.weights.view(np.uint32)])
    out = gpu.empty((count, 4), dtype)
    gpu.launch(
        _filter(source.channels, is_down, dtype),
        -(-count // _PASS_THREADS),
        dict(zip(_PASS_PARAMS, [*source.params, count, width, tap_count, lines.start], strict=True)),
        lambda first, stop: [None, None, (4 * _PASS_THREADS * first, 4 * _PASS_THREADS * stop)],
    )(source.data, gpu.upload(table), out)
    return _Bytes(out, 4 if dtype is uint8 else _HALVES, source.is_bgr, 4 * WIDTHS[dtype] * width)


@cache
def _filter(channels: int, is_down: bool, dtype: DataType) -> Shader:
    """A thread sums one pixel's taps. A row of the table has its first source pixel, and then its weights."""
    x, y = ("params.skipped + x", "first + nth") if is_down else ("first + nth", "params.skipped + y")
    if channels == _HALVES:
        source, reading = Binding("halves", float16, quads=True), ""
        pixel = f"halves(({y}) * (params.row_bytes >> 3u) + {x}).xyz"
    else:
        source, reading = Binding("words", uint32), library.source("pixels.wgsl")
        pixel = f"{_PAIRS[channels]}({x}, {y}).left"
    stored = "vec4<u32>(clamp(total, vec4(0.0), vec4(255.0)) + 0.5)" if dtype is uint8 else "total"
    body = f"""
    if thread >= params.count {{ return; }}
    let x = thread % params.width;
    let y = thread / params.width;
    let row = {"y" if is_down else "x"} * (params.taps + 1u);
    let first = table(row);
    var total = vec4(0.0);
    for (var nth = 0u; nth < params.taps; nth++) {{
        total += vec4({pixel} * bitcast<f32>(table(row + 1u + nth)), 0.0);
    }}
    out(thread, {stored});"""
    inputs = [source, Binding("table", uint32)]
    return Shader(inputs, [Binding("out", dtype, quads=True)], _PASS_THREADS, body, reading)


@cache
def _painter(channels: int, is_bgr: bool, is_planar: bool, dtype: DataType, in_quads: bool, threads: int) -> Shader:
    """A workgroup paints a row, and a thread four pixels at a time if that keeps its writes aligned."""
    count = 4 if in_quads else 1
    level = "vec3<u32>({} + 0.5)" if dtype is uint8 else "normalised({})"
    if is_planar:
        elements = [f"p{k}.{channel}" for channel in "rgb" for k in range(count)]
        first, step = "group * params.width + x", f"params.width * params.height / {count}u"
    else:
        elements = [f"p{k}.{channel}" for k in range(count) for channel in "rgb"]
        first, step = "(group * params.width + x) * 3u", "1u"
    values = [f"{'vec4' * in_quads}({', '.join(elements[k * count : (k + 1) * count])})" for k in range(3)]

    def paint_if(condition: str, color: str) -> str:
        # The condition is the loop's, because a software adapter runs both sides of an `if`.
        return f"""
    for (var x = lane * {count}u; {condition} && x < params.width; x += {threads * count}u) {{
        {" ".join(f"let p{k} = {level.format(color.format(k))};" for k in range(count))}
        let at = ({first}) / {count}u;
        {" ".join(f"out(at + {k}u * ({step}), {value});" for k, value in enumerate(values))}
    }}"""

    body = f"""
    let rows = row_tap(group);
    {paint_if("rows.is_inside", "pixel(x + {}u, rows)")}
    {paint_if("!rows.is_inside", "padding()")}"""
    painting = Template(library.source("painting.wgsl")).substitute(
        PAIR=_PAIRS[channels], ORDER="bgr" if is_bgr else "rgb"
    )
    declarations = library.source("pixels.wgsl") + painting
    output = Binding("out", dtype, in_quads)
    return Shader([Binding("words", uint32)], [output], threads, body, declarations)
