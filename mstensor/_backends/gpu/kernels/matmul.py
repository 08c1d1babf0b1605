"""Matrix products. Each thread keeps a tile of the result in registers; on hardware its workgroup shares its loads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from mstensor._backends.gpu.expressions import wgsl_type, widened
from mstensor._backends.gpu.kernels import elementwise, reduction
from mstensor._backends.gpu.kernels.elementwise import Input
from mstensor._backends.gpu.launcher import Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.node import Node

if TYPE_CHECKING:
    from mstensor._backends.gpu.device import Gpu

# A longer inner dimension is cut into slices that are summed afterwards: Mesa 22 ends loops after 65,535 turns.
_SLICE = 8192
_STAGED_DEPTH = 16


class _Tiling(NamedTuple):
    """A tile shared by `down` by `across` threads, each with `rows` rows of `quads` quads."""

    down: int
    across: int
    rows: int
    quads: int
    staged: bool = False

    @property
    def height(self) -> int:
        return self.down * self.rows

    @property
    def width(self) -> int:
        return self.across * self.quads * 4

    @property
    def per_group(self) -> int:
        """Lone threads come many to a workgroup, so that small matrices leave none idle."""
        return 64 if self.down * self.across == 1 else 1


_STAGED = _Tiling(16, 16, 8, 2, staged=True)
_WIDE = _Tiling(1, 8, 16, 2)
_SMALL = _Tiling(1, 1, 4, 1)
_ROW = _Tiling(1, 1, 1, 1)


def run(gpu: Gpu, node: Node, inputs: Sequence[Node]) -> GpuArray:
    (a, b), (m, n) = inputs, node.shape[-2:]
    batch, k, dtype = node.size // (m * n), a.shape[-1], widened(node.dtype)
    # Only 32-bit tiles fit the 16 KiB of workgroup memory that every adapter has.
    large = _STAGED if gpu.traits.cooperative else _WIDE
    tiling = large if WIDTHS[dtype] == 4 and min(m, n) >= 64 else _SMALL if m > 1 else _ROW
    slices, tiles_down, tiles_across = -(-k // _SLICE), -(-m // tiling.height), -(-n // tiling.width)
    a_step, b_step = m * k, k * n
    tiles = batch * slices * tiles_down * tiles_across

    def reach(first: int, stop: int) -> list[Span]:
        first, stop = first * tiling.per_group, min(stop * tiling.per_group, tiles)
        (layer, top), (last_layer, bottom) = (divmod(each // tiles_across, tiles_down) for each in (first, stop - 1))
        top, bottom = top * tiling.height, min((bottom + 1) * tiling.height, m)
        written = (layer * m + top) * n, (last_layer * m + bottom) * n
        start, end = 0, k
        if layer == last_layer:
            start = layer % slices * _SLICE
            end = min(start + _SLICE, k)
        else:
            top, bottom = 0, m
        one, last = layer // slices, last_layer // slices
        return [
            (one * a_step + top * k + start, last * a_step + (bottom - 1) * k + end),
            (one * b_step + start * n, last * b_step + end * n),
            written,
        ]

    product = Input(gpu.memory.allocate(node.size * slices, dtype), dtype)
    gpu.launcher.launch(
        _kernel(node.dtype, tiling, k % 4 == 0, n % 4 == 0),
        -(-tiles // tiling.per_group),
        [a.data, b.data, product.data],
        [m, k, n, slices, tiles, tiles_down, tiles_across, a_step, b_step],
        reach,
    )
    if slices > 1:
        product = reduction.sum_slices(gpu, product, (batch, slices, m * n))
    return product.data if dtype is node.dtype else elementwise.convert(gpu, product, node.size, node.dtype)


@cache
def _kernel(dtype: DataType, tiling: _Tiling, whole_k: bool, whole_n: bool) -> Kernel:
    """`whole_k` and `whole_n` say that those dimensions are multiples of four, so rows can be read in quads."""
    quad = f"vec4<{wgsl_type(dtype)}>"
    cells = [(row, column) for row in range(tiling.rows) for column in range(tiling.quads)]
    declarations = _accessors(quad, whole_k, whole_n)
    if tiling.staged:
        declarations += f"""
var<workgroup> a_tile: array<{quad}, {tiling.height * _STAGED_DEPTH // 4}>;
var<workgroup> b_tile: array<{quad}, {tiling.width * _STAGED_DEPTH // 4}>;"""
    stores = [
        f"put(layer, top + down * {tiling.rows}u + {row}u, left + (across + {column * tiling.across}u) * 4u, "
        f"sum{row}_{column});"
        for row, column in cells
    ]
    body = f"""
    let tile = {"group" if tiling.per_group == 1 else "thread"};
    if tile >= params.tiles {{ return; }}
    let left = tile % params.tiles_across * {tiling.width}u;
    let top = tile / params.tiles_across % params.tiles_down * {tiling.height}u;
    let layer = tile / params.tiles_across / params.tiles_down;
    let a_start = layer / params.slices * params.a_step;
    let b_start = layer / params.slices * params.b_step;
    let start = layer % params.slices * {_SLICE}u;
    let stop = min(start + {_SLICE}u, params.k);
    let across = lane % {tiling.across}u;
    let down = {f"lane / {tiling.across}u" if tiling.down > 1 else "0u"};
    {" ".join(f"var sum{row}_{column} = {quad}();" for row, column in cells)}
    {(_staged_loop if tiling.staged else _direct_loop)(tiling)}
    {" ".join(stores)}"""
    inputs = [Binding("a", dtype, whole_k), Binding("b", dtype, whole_n)]
    params = ["m", "k", "n", "slices", "tiles", "tiles_down", "tiles_across", "a_step", "b_step"]
    output = Binding("out", widened(dtype), whole_n)
    return Kernel(inputs, output, params, tiling.down * tiling.across * tiling.per_group, body, declarations)


def _accessors(quad: str, whole_k: bool, whole_n: bool) -> str:
    """Four neighbours in a row of each matrix. Past the inner dimension they are 0; other overshoot is never stored."""
    a = "a(at / 4u)" if whole_k else "vec4(a(at), a(at + 1u), a(at + 2u), a(at + 3u))"
    b = "b(at / 4u)" if whole_n else "vec4(b(at), b(at + 1u), b(at + 2u), b(at + 3u))"
    store = "if column < params.n { out(at / 4u, values); }"
    if not whole_n:
        store = "for (var i = 0u; i < 4u && column + i < params.n; i++) { out(at + i, values[i]); }"
    return f"""
fn a_quad(start: u32, row: u32, depth: u32) -> {quad} {{
    let at = start + min(row, params.m - 1u) * params.k + depth;
    return select({quad}(), {a}, vec4(depth) + vec4(0u, 1u, 2u, 3u) < vec4(params.k));
}}
fn b_quad(start: u32, depth: u32, column: u32) -> {quad} {{
    let at = start + depth * params.n + column;
    return select({quad}(), {b}, depth < params.k);
}}
fn put(layer: u32, row: u32, column: u32, values: {quad}) {{
    let at = (layer * params.m + row) * params.n + column;
    if row < params.m {{ {store} }}
}}"""


def _multiply(tiling: _Tiling, a: str, b: str) -> str:
    """Four steps along the inner dimension. `a` and `b` are templates of the loads."""
    lines = [
        f"let b{step}_{column} = {b.format(step=step, column=column * tiling.across)};"
        for step in range(4)
        for column in range(tiling.quads)
    ]
    for row in range(tiling.rows):
        lines.append(f"let a{row} = {a.format(row=row)};")
        lines += [
            f"sum{row}_{column} += a{row}.{part} * b{step}_{column};"
            for column in range(tiling.quads)
            for step, part in enumerate("xyzw")
        ]
    return "\n        ".join(lines)


def _direct_loop(tiling: _Tiling) -> str:
    a = f"a_quad(a_start, top + down * {tiling.rows}u + {{row}}u, depth)"
    b = "b_quad(b_start, depth + {step}u, left + (across + {column}u) * 4u)"
    return f"""for (var depth = start; depth < stop; depth += 4u) {{
        {_multiply(tiling, a, b)}
    }}"""


def _staged_loop(tiling: _Tiling) -> str:
    threads, a_row, b_row = tiling.down * tiling.across, _STAGED_DEPTH // 4, tiling.width // 4
    fills = [
        f"a_tile[{at}] = a_quad(a_start, top + {at} / {a_row}u, depth + {at} % {a_row}u * 4u);"
        for at in (f"(lane + {first}u)" for first in range(0, tiling.height * a_row, threads))
    ] + [
        f"b_tile[{at}] = b_quad(b_start, depth + {at} / {b_row}u, left + {at} % {b_row}u * 4u);"
        for at in (f"(lane + {first}u)" for first in range(0, _STAGED_DEPTH * b_row, threads))
    ]
    a = f"a_tile[(down * {tiling.rows}u + {{row}}u) * {a_row}u + part]"
    b = f"b_tile[(part * 4u + {{step}}u) * {b_row}u + across + {{column}}u]"
    return f"""for (var depth = start; depth < stop; depth += {_STAGED_DEPTH}u) {{
        {" ".join(fills)}
        workgroupBarrier();
        for (var part = 0u; part < {a_row}u; part++) {{
        {_multiply(tiling, a, b)}
        }}
        workgroupBarrier();
    }}"""
