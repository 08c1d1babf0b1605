"""Matrix products. Each thread keeps a tile of the result in registers; on hardware its workgroup shares its loads.

The order of a sum depends only on the shapes, so an operand gives the same bits through any window.
"""

from math import prod
from typing import Literal, NamedTuple

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type, widened
from mstensor._backends.gpu.kernels import byte_sums, reduction, tilings
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.kernels.operands import Matrices, Operand
from mstensor._backends.gpu.kernels.strides import Walk
from mstensor._backends.gpu.kernels.tile_sums import TileSums
from mstensor._backends.gpu.kernels.tilings import CHUNK, Tiling
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import uint32
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window, whole
from mstensor._ops.reductions import SUM


class Skipping(NamedTuple):
    """Chunks of one axis that a product need not multiply. Its results there, or its terms, count as zeros.

    Columns from `reach` on are not even written. With `flags`, the kernel takes a third array, in which that window
    shows for each matrix where its run of flags starts: one for each chunk, and 0 for a chunk to skip.
    """

    axis: Literal["rows", "columns", "depth"]
    reach: int
    flags: Window | None


def prepare(context: Context, call: Call, skipping: Skipping | None = None, right: Operand | None = None) -> Kernel:
    """`right` stands for the second read, if that is no window."""
    result, (a, b, k, kind) = call.result, _operands(call, right, context.traits.cooperative)
    (m, n), batch = result.shape[-2:], prod(result.shape[:-2])
    tiling, length = tilings.choose(context.traits, result, k)
    slices, tiles_down, tiles_across = -(-k // length), -(-m // tiling.height), -(-n // tiling.width)
    tiles = slices * batch * tiles_down * tiles_across
    params = {"m": m, "k": k, "n": n, "batch": batch, "slice": length}
    params |= {"tiles": tiles, "tiles_down": tiles_down, "tiles_across": tiles_across}
    params |= a.params | b.params
    stacks = {"a": a.stack, "b": b.stack}
    if skipping is not None:
        params["reach"] = skipping.reach
        if skipping.flags is not None:
            stacks["flags"], params["flags_offset"] = skipping.flags, skipping.flags.offset
    shader = _shader(call, tiling, a, b, kind(call, tiling, a, b, k), Walk("stack", stacks, params), skipping)

    def reach(first: int, stop: int) -> list[Span]:
        first, stop = first * tiling.per_group, min(stop * tiling.per_group, tiles)
        (layer, top), (last_layer, bottom) = (divmod(each // tiles_across, tiles_down) for each in (first, stop - 1))
        rows = top * tiling.height, min((bottom + 1) * tiling.height, m)
        (part, one), (last_part, last) = divmod(layer, batch), divmod(last_layer, batch)
        layers, depths = (one, last + 1) if part == last_part else (0, batch), (part * length, (last_part + 1) * length)
        return [
            a.span(layers, rows if layer == last_layer else (0, m), depths),
            b.span(layers, (0, n), depths),
            *[None] * ("flags" in stacks),
            ((layer * m + rows[0]) * n, (last_layer * m + rows[1]) * n),
        ]

    groups, work = tiling.groups(slices * batch, m, n), result.size * k
    if slices == 1:
        return kernel_of(context, call, shader, groups, params, reach, work=work)
    products = spec_of((slices, *(call.epilogue or result).shape), result.dtype, context)
    first = kernel_of(context, call._replace(result=products, epilogue=None), shader, groups, params, reach, work=work)
    second = reduction.prepare(context, _summing(call, products))
    count = len(stacks)
    return lambda *data: second(first(*data[:count]), *data[count:])


def _operands(call: Call, right: Operand | None, cooperative: bool) -> tuple[Operand, Operand, int, type[TileSums]]:
    """Both, their depth, and what multiplies them. Bytes come as words of four."""
    (left_read, right_read), dtype = call.reads, call.result.dtype
    a, b = Matrices("a", left_read, dtype, -2), right or Matrices("b", right_read, dtype, -1)
    depth = left_read.window.shape[-1]
    # A software adapter's wide tiles take many seconds to compile if they gather words byte by byte.
    if not byte_sums.are_bytes(call) or not (cooperative or (a.binding.quads and b.binding.quads)):
        return a, b, depth, TileSums
    in_place = None if right else byte_sums.words_in_place("b", right_read, dtype, -1)
    return (
        byte_sums.words_in_place("a", left_read, dtype, -2) or byte_sums.GatheredWords(a, dtype),
        in_place or byte_sums.GatheredWords(b, dtype),
        -(-depth // 4),
        byte_sums.ByteSums,
    )


def _summing(call: Call, products: Spec) -> Loop:
    """The loop that sums the slices' products, and goes on with the epilogue."""
    reads, total = [Read(products, whole(products.shape))], Step(SUM, products.dtype, (0,))
    if (loop := call.epilogue) is None:
        return Loop(products.shape, (0,), tuple(reads), (total,), (Write(call.result, 1),), call.exact)
    reads += [Read(spec, Window(products.shape, (0, *seen.strides), seen.offset)) for spec, seen in loop.reads[1:]]
    moved = [len(reads), *range(1, len(reads)), *range(len(reads) + 1, len(reads) + 1 + len(loop.program))]
    program = [step._replace(args=tuple(moved[each] for each in step.args)) for step in loop.program]
    writes = tuple(Write(spec, moved[value]) for spec, value in loop.writes)
    return Loop(products.shape, (0,), tuple(reads), (total, *program), writes, call.exact)


def _shader(
    call: Call, tiling: Tiling, a: Operand, b: Operand, sums: TileSums, stack: Walk, skipping: Skipping | None
) -> Shader:
    dtype = call.result.dtype
    quad, output = f"vec4<{wgsl_type(dtype)}>", Binding("out", dtype, call.result.shape[-1] % 4 == 0)
    narrowed = ", ".join(expressions.cast(f"sums.{part}", widened(dtype), dtype) for part in "xyzw")
    store = "if column < params.n { out(at / 4u, values); }"
    if not output.quads:
        store = """for (var i = column; i < min(column + 4u, params.n); i++) {
        out(at + i - column, values.x);
        values = values.yzwx;
    }"""
    declarations = f"""{sums.declarations}{b.declarations}
fn put(layer: u32, row: u32, column: u32, sums: {quad}) {{
    let at = (layer * params.m + row) * params.n + column;
    var values = vec4({narrowed});
    if row < params.m {{ {store} }}
}}"""
    body = f"""
    let tile = {"group" if tiling.per_group == 1 else "thread"};
    if tile >= params.tiles {{ return; }}
    let left = tile % params.tiles_across * {tiling.width}u;
    let top = tile / params.tiles_across % params.tiles_down * {tiling.height}u;
    let layer = tile / params.tiles_across / params.tiles_down;
    {stack.start("layer % params.batch")}
    let a_start = params.a_offset + {stack.position("a")};
    let b_start = params.b_offset + {stack.position("b")};
    let start = layer / params.batch * params.slice;
    let stop = min(start + params.slice, params.k);
    {sums.start()}
    {sums.loop() if skipping is None else _skipped(sums.loop(), skipping, stack)}
    {sums.store()}"""
    inputs = [a.binding, b.binding, *[Binding("flags", uint32)] * ("flags" in stack.windows)]
    return Shader(inputs, [output], tiling.threads, body, declarations)


def _skipped(loop: str, skipping: Skipping, stack: Walk) -> str:
    """`loop`, from `start` to `stop`, over only what is needed."""

    def is_needed(at: str) -> str:
        if skipping.flags is None:
            return f"{at} < params.reach"
        return (
            f"({at} < params.reach) & (flags(params.flags_offset + {stack.position('flags')} + {at} / {CHUNK}u) != 0u)"
        )

    if skipping.axis == "rows":
        return f"if {is_needed('top')} {{ {loop} }}"
    if skipping.axis == "columns":
        return f"if left >= params.reach {{ return; }} if {is_needed('left')} {{ {loop} }}"
    following = f"(edge / {CHUNK}u + 1u) * {CHUNK}u"
    return f"""for (var edge = start; edge < min(stop, params.reach); edge = {following}) {{
        if {is_needed("edge")} {{ let start = edge; let stop = min(stop, {following}); {loop} }}
    }}"""
