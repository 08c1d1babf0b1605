"""Letterboxes on an adapter. One kernel goes from a picture's raw bytes to its place in the batch."""

from functools import cache
from importlib.resources import files
from math import prod
from string import Template

import numpy as np

from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.expressions import scalar_words
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import NUMPY_TYPES, float32, uint8, uint32
from mstensor._base.shapes import Shape
from mstensor.vision._letterbox import PADDING, Letterbox
from mstensor.vision._pixels import Nv12Frame, Pixels

_NV12 = 0  # In place of a number of channels.
_PARAMS = (
    *("start", "width", "height", "row_bytes", "chroma_start"),
    *(f"{axis}_{name}" for axis in "xy" for name in ("margin", "scaled", "length", "whole", "fraction")),
)


class GpuCanvas:
    """A batch in device memory."""

    def __init__(self, gpu: Gpu, shape: Shape, is_planar: bool, dtype: DataType) -> None:
        self._gpu = gpu
        self._height, self._width = shape[2:] if is_planar else shape[1:3]
        self._elements = prod(shape[1:])
        # A software adapter runs eight threads as one vector, and gains nothing from more.
        self._form = is_planar, dtype, self._width % 4 == 0, 128 if gpu.traits.cooperative else 8
        # Narrow elements that are written one by one are merged into their word, which must start as zeros.
        is_merged = self._width % 4 and dtype is not float32
        self.data = gpu.upload(np.zeros(shape, NUMPY_TYPES[dtype])) if is_merged else gpu.empty(shape, dtype)

    def paint(self, index: int, picture: Pixels | Nv12Frame, box: Letterbox) -> None:
        if isinstance(picture, Nv12Frame):
            raw, kernel = picture._bytes, _kernel(_NV12, False, *self._form)
            strides = picture.row_stride, picture._chroma_start
        else:
            raw, kernel = picture.array, _kernel(picture.channels, picture.is_bgr, *self._form)
            strides = picture.width * picture.channels, 0
        start = index * self._elements
        params = [
            *(start, self._width, self._height, *strides),
            *_axis(box.left, box.scaled_width, box.width),
            *_axis(box.top, box.scaled_height, box.height),
        ]
        arrays = [self._gpu.upload(raw), self.data]
        self._gpu.launcher.launch(
            kernel, self._height, arrays, params, lambda *_: [None, (start, start + self._elements)]
        )


def _axis(margin: int, scaled: int, length: int) -> list[int]:
    """The step through the picture comes in two parts, as one float32 would drift across a large picture."""
    whole, rest = divmod(length, scaled)
    return [margin, scaled, length, whole, *scalar_words(rest / scaled, float32)]


@cache
def _kernel(channels: int, is_bgr: bool, is_planar: bool, dtype: DataType, in_quads: bool, threads: int) -> Kernel:
    """A workgroup paints a row, and a thread four pixels at a time if that keeps its writes aligned."""
    count = 4 if in_quads else 1
    level = "vec3<u32>({} + 0.5)" if dtype is uint8 else "{} * (1.0 / 255.0)"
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
        let at = (params.start + {first}) / {count}u;
        {" ".join(f"out(at + {k}u * ({step}), {value});" for k, value in enumerate(values))}
    }}"""

    body = f"""
    let rows = tap(group, params.y_margin, params.y_scaled, params.y_length, params.y_whole, params.y_fraction);
    {paint_if("rows.is_inside", "pixel(x + {}u, rows)")}
    {paint_if("!rows.is_inside", "PADDING")}"""
    sampling = Template(files(__package__).joinpath("_sampling.wgsl").read_text(encoding="utf-8")).substitute(
        PAIR={_NV12: "nv12_pair", 1: "grey_pair", 3: "packed_pair", 4: "word_pair"}[channels],
        ORDER="bgr" if is_bgr else "rgb",
        PADDING=PADDING,
    )
    return Kernel([Binding("words", uint32)], Binding("out", dtype, in_quads), _PARAMS, threads, body, sampling)
