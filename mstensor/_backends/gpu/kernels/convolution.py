"""Convolution. Each thread keeps a strip of pixels, for several channels, in registers.

The threads of a workgroup have the same channels, so they all read the same weight at once, and each reads a row of
pixels once for all the taps of a row. No patch is stored.
"""

from itertools import product
from math import prod
from typing import NamedTuple

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.adapters import Traits
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import matmul
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.kernels.operands import Range
from mstensor._backends.gpu.kernels.patches import position, sliding_params
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import KINDS
from mstensor._base.shapes import Shape
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Kernel, Read
from mstensor._ir.window import Window, repeated, whole
from mstensor._ops.matmul import MATMUL
from mstensor._ops.sliding import Slide

_MOST_UNROLLED_TAPS = 7
_MOST_PRODUCTS = 512  # In one turn of the loop. The time to compile a shader grows faster than their number.
_WORTH_A_PRODUCT = 8  # The channels of a group from which a card shares their patches in tiles.
_FILLS_A_CARD = 256  # Workgroups.


class _Tile(NamedTuple):
    threads: int
    channels: int
    pixels: int
    taps: int  # Across, in one turn of the loop.


def _choose(traits: Traits, result: Shape, groups: int, across: Slide) -> _Tile:
    batch, channels, height, width = result
    taps = across.taps if across.taps <= _MOST_UNROLLED_TAPS else 1
    # A software adapter runs eight threads as one vector, and pays most for loads.
    threads, most_channels, most_pixels = (64, 8, 4) if traits.cooperative else (8, 16, 8)
    pixels = _even_share(width, most_pixels)
    while most_channels > 1 and most_channels * pixels * taps > _MOST_PRODUCTS:
        most_channels //= 2
    workgroups = -(-batch * height * -(-width // pixels) // threads) * channels
    while traits.cooperative and most_channels > 2 and workgroups // most_channels < _FILLS_A_CARD:
        most_channels //= 2
    return _Tile(threads, _even_share(channels // groups, most_channels), pixels, taps)


def _even_share(count: int, most: int) -> int:
    """The least size that cuts `count` into as few parts as `most` does."""
    return -(-count // -(-count // most))


def prepare(context: Context, call: Call) -> Kernel:
    (pictures, weights), result = (each.window.shape for each in call.reads), call.result
    (batch, channels, height, width), groups = result.shape, pictures[1] // weights[1]
    has_one_tap = all((each.taps, each.stride, each.padding) == (1, 1, 0) for each in call.params)
    # The result's size says how much is padded, or left out, after the last pixel.
    is_pointwise = has_one_tap and pictures[2:] == (height, width) and weights[1] > 1
    if is_pointwise or (context.traits.cooperative and channels // groups >= _WORTH_A_PRODUCT):
        return _as_product(context, call, groups, is_pointwise)
    tile = _choose(context.traits, result.shape, groups, call.params[1])
    per_group, per_row, depth = channels // groups, -(-width // tile.pixels), prod(weights[1:])
    blocks, strips = -(-per_group // tile.channels), batch * height * per_row
    params = sliding_params(call.params, pictures, result.shape)
    params |= {"sources": weights[1], "sets": groups, "channels": per_group, "blocks": blocks}
    params |= {"strips": strips, "per_row": per_row}

    def reach(first: int, stop: int) -> list[Span]:
        (top, low), (bottom, high) = (divmod(each, groups * blocks) for each in (first, stop - 1))
        one, last = (min(each * tile.threads, strips - 1) // (height * per_row) for each in (top, bottom + 1))
        low, high = (low, high) if top == bottom else (0, groups * blocks - 1)
        start, end = (each // blocks * per_group + each % blocks * tile.channels for each in (low, high))
        end += tile.channels
        return [
            (one * prod(pictures[1:]), (last + 1) * prod(pictures[1:])),
            (start * depth, end * depth),
            ((one * channels + start) * height * width, (last * channels + end) * height * width),
        ]

    shader, count = _shader(call, tile), -(-strips // tile.threads) * groups * blocks
    return kernel_of(context, call, shader, count, params, reach, work=result.size * depth)


def _as_product(context: Context, call: Call, groups: int, is_pointwise: bool) -> Kernel:
    """The weights times the patches, whose tiles need far fewer loads. With one tap, the patches are the pictures."""
    (x, weight), (batch, channels, height, width) = call.reads, call.result.shape
    depth, matrices = prod(weight.window.shape[1:]), (groups, channels // groups)
    reads = (
        Read(weight.spec, repeated((*matrices, depth), (batch, *matrices, depth))),
        Read(x.spec, whole((batch, groups, depth, height * width))) if is_pointwise else x,
    )
    result = spec_of((batch, *matrices, height * width), call.result.dtype, context)
    patches = None if is_pointwise else _Patches(call, groups)
    product = matmul.prepare(context, Call(MATMUL, None, reads, result, call.epilogue, call.exact), right=patches)
    return lambda pictures, weights, *others: product(weights, pictures, *others)


class _Patches:
    """An operand with a column for each pixel of the result, and a row for each channel and tap that it reads."""

    name, by_side = "b", True

    def __init__(self, call: Call, groups: int) -> None:
        pictures, (down, across), dtype = call.reads[0].window.shape, call.params, call.reads[0].spec.dtype
        self._size, kind = prod(pictures[1:]) // groups, expressions.wgsl_type(dtype)
        self.binding = Binding("b", dtype)
        self.params = {"b_offset": 0, **sliding_params(call.params, pictures, call.result.shape)}
        self.stack = Window((pictures[0], groups), (groups * self._size, self._size))
        self.declarations = f"""
fn tap(start: u32, pixel: u32, depth: u32) -> {kind} {{
    let row = {position("down", "pixel / params.across_outputs", f"depth / {across.taps}u % {down.taps}u")};
    let column = {position("across", "pixel % params.across_outputs", f"depth % {across.taps}u")};
    let plane = start + depth / {down.taps * across.taps}u * params.down_length * params.across_length;
    let is_inside = (row < params.down_length) & (column < params.across_length);
    return select({kind}(0), b(plane + select(0u, row * params.across_length + column, is_inside)), is_inside);
}}"""

    def quad(self, side: str, depth: str) -> str:
        return f"vec4({', '.join(f'tap(b_start, {side} + {at}u, {depth})' for at in range(4))})"

    def span(self, layers: Range, sides: Range, depths: Range) -> Span:
        return layers[0] * self._size, layers[1] * self._size


def _shader(call: Call, tile: _Tile) -> Shader:
    dtype, across = call.result.dtype, call.params[1]
    x, w = (Binding(name, read.spec.dtype) for name, read in zip("xw", call.reads, strict=True))
    kind = expressions.wgsl_type(dtype)
    zero = f"{kind}(0)"

    def load(array: Binding, index: str) -> str:
        element = f"{array.name}({index})"
        return element if array.dtype is dtype else f"{kind}({element})"

    channels, pixels, taps = range(tile.channels), range(tile.pixels), range(tile.taps)
    offsets = {(pixel, tap): pixel * across.stride + tap * across.dilation for pixel in pixels for tap in taps}
    steps = [
        f"let x{each} = select({zero}, {load(x, f'start + {each}u')}, "
        f"is_row & (column + {each}u < params.across_length));"
        for each in sorted(set(offsets.values()))
    ]
    for channel, tap in product(channels, taps):
        weight = f"w{channel}_{tap}"
        steps.append(f"let {weight} = {load(w, f'kernel{channel} + at + {tap}u')};")
        for pixel in pixels:
            total, value = f"sum{channel}_{pixel}", f"x{offsets[pixel, tap]}"
            steps.append(
                f"{total} = fma({value}, {weight}, {total});"
                if KINDS[dtype] == "f"
                else f"{total} += {value} * {weight};"
            )
    kernels = [
        f"let kernel{at} = (part * params.channels + min(first + {at}u, params.channels - 1u)) * depth;"
        for at in channels
    ]
    # The sums move up to be stored by one statement, so that an epilogue is compiled only once.
    next_pixel = [f"sum0_{pixel - 1} = sum0_{pixel};" for pixel in pixels[1:]]
    next_channel = [f"sum{channel - 1}_{pixel} = sum{channel}_{pixel};" for channel in channels[1:] for pixel in pixels]
    body = f"""
    let first = group % params.blocks * {tile.channels}u;
    let part = group / params.blocks % params.sets;
    let own_strip = group / params.blocks / params.sets * {tile.threads}u + lane;
    let strip = min(own_strip, params.strips - 1u);
    let left = strip % params.per_row * {tile.pixels}u;
    let down = strip / params.per_row % params.down_outputs;
    let picture = strip / params.per_row / params.down_outputs * params.sets + part;
    let depth = params.sources * params.down_taps * params.across_taps;
    {" ".join(kernels)}
    {" ".join(f"var sum{channel}_{pixel} = {zero};" for channel in channels for pixel in pixels)}
    var plane = picture * params.sources;
    var i = 0u;
    var j = 0u;
    for (var at = 0u; at < depth; at += {tile.taps}u) {{
        let row = {position("down", "down", "i")};
        let column = {position("across", "left", "j")};
        let is_row = row < params.down_length;
        let start = (plane * params.down_length + select(0u, row, is_row)) * params.across_length + column;
        {" ".join(steps)}
        {"j = select(j + 1u, 0u, j + 1u == params.across_taps);" if tile.taps < across.taps else ""}
        i += u32(j == 0u);
        plane += u32(i == params.down_taps);
        i = select(i, 0u, i == params.down_taps);
    }}
    for (var channel = first; channel < min(first + {tile.channels}u, params.channels); channel++) {{
        let line = ((picture * params.channels + channel) * params.down_outputs + down) * params.across_outputs;
        for (var column = left; column < left + {tile.pixels}u; column++) {{
            let total = sum0_0;
            if (own_strip == strip) & (column < params.across_outputs) {{
                out(line + column, {expressions.cast("total", expressions.widened(dtype), dtype)});
            }}
            {" ".join(next_pixel)}
        }}
        {" ".join(next_channel)}
    }}"""
    return Shader([x, w], [Binding("out", dtype)], tile.threads, body)
