"""Matrix products. Each thread keeps a tile of the result in registers; on hardware its workgroup shares its loads.

The order of a sum depends only on the shapes, so an operand gives the same bits through any window.
"""

from collections.abc import Callable
from math import prod
from typing import Literal, NamedTuple

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.adapters import Traits
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type, widened
from mstensor._backends.gpu.kernels import reduction
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.kernels.strides import Walk, along, span
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, WIDTHS, uint32
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window, whole
from mstensor._ops.matmul import WEIGH
from mstensor._ops.reductions import SUM

# A longer inner dimension is cut into slices that are summed afterwards: Mesa 22 ends loops after 65,535 turns.
_LONGEST_SLICE = 8192
# A card gets slices to keep it busy too, if the inner dimension is long enough to pay for a second kernel.
_WORTH_SLICING, _SHORTEST_SLICE = 1024, 64
_FILLS_A_CARD = 128  # Workgroups.
_STAGED_DEPTH = 16
_WORTH_A_TEAM = 128  # The inner dimension from which a card's threads share the sums of a thin product.
_PARTS = "xyzw"
CHUNK = 128  # Every tile's sides divide it.


class Skipping(NamedTuple):
    """Chunks of one axis that a product need not multiply. Its results there, or its terms, count as zeros.

    Columns from `reach` on are not even written. With `flags`, the kernel takes a third array, in which that window
    shows for each matrix where its run of flags starts: one for each chunk, and 0 for a chunk to skip.
    """

    axis: Literal["rows", "columns", "depth"]
    reach: int
    flags: Window | None


class _Tiling(NamedTuple):
    """A tile shared by `down` by `across` threads, each with `rows` rows of `quads` quads.

    A team of `deep` threads takes the place of each, and its members share the inner dimension.
    """

    down: int
    across: int
    rows: int
    quads: int
    staged: bool = False
    deep: int = 1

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

    def groups(self, batch: int, m: int, n: int) -> int:
        return -(-batch * -(-m // self.height) * -(-n // self.width) // self.per_group)


_STAGED = _Tiling(16, 16, 8, 2, staged=True), _Tiling(16, 16, 4, 1, staged=True), _Tiling(8, 8, 4, 1, staged=True)
_WIDE = _Tiling(1, 8, 16, 2), _Tiling(1, 8, 4, 1)
_SMALL = _Tiling(1, 1, 4, 1)
_ROW = _Tiling(1, 1, 1, 1)
_TEAMS_FOR_A_ROW, _TEAMS_FOR_ROWS = _Tiling(1, 8, 1, 1, deep=32), _Tiling(1, 8, 4, 1, deep=16)
_TEAMS_FOR_COLUMNS = _Tiling(8, 1, 4, 1, deep=16)


def choose(traits: Traits, result: Spec, k: int) -> tuple[_Tiling, int]:
    """The largest tiles that keep the adapter busy, and the length of a slice of the inner dimension."""
    *stack, m, n = result.shape
    # Only 32-bit tiles fit the 16 KiB of workgroup memory that every adapter has.
    shared = (_STAGED if traits.cooperative else _WIDE) if WIDTHS[result.dtype] <= 4 else ()
    thin = _SMALL if m > 1 else _ROW
    if traits.cooperative and shared and k >= _WORTH_A_TEAM:
        thin = _TEAMS_FOR_COLUMNS if m > n else _TEAMS_FOR_ROWS if m > 1 else _TEAMS_FOR_A_ROW
    fitting = [each for each in shared if each.height <= m and each.width <= n] or [thin]
    if not traits.cooperative:
        return fitting[0], _LONGEST_SLICE
    tiling = next((each for each in fitting if each.groups(prod(stack), m, n) >= _FILLS_A_CARD), fitting[-1])
    groups = tiling.groups(prod(stack), m, n)
    if groups >= _FILLS_A_CARD or k < _WORTH_SLICING * (2 if tiling.deep > 1 else 1):
        return tiling, _LONGEST_SLICE
    length = k * groups // (4 * _FILLS_A_CARD) // _SHORTEST_SLICE * _SHORTEST_SLICE
    return tiling, min(max(length, _SHORTEST_SLICE, 4 * tiling.deep), _LONGEST_SLICE)


class _Operand:
    """A stack of matrices, each with a side (the rows of `a`, the columns of `b`) and a depth.

    Its elements may be of a narrower type than `dtype`, and are then widened as they are loaded.
    """

    def __init__(self, name: str, read: Read, dtype: DataType, side_axis: int, params: dict[str, int]) -> None:
        shape, strides, self._offset = read.window
        depth_axis = -3 - side_axis
        self.name, self._type = name, wgsl_type(dtype)
        self.stack = along(read.window, range(len(shape) - 2))
        self._matrix = along(read.window, (side_axis, depth_axis))
        side, depth = self._matrix.strides

        def is_aligned(other: int) -> bool:
            return not any(step % 4 for step in (self._offset, other, *strides[:-2]))

        # The way in which its quads lie, if it has any.
        self.by_depth = depth == 1 and is_aligned(side)
        self._by_side = side == 1 and is_aligned(depth)
        self.binding = Binding(name, read.spec.dtype, self.by_depth or self._by_side)
        params |= {f"{name}_offset": self._offset, f"{name}_side": side, f"{name}_depth": depth}

    def block(
        self, tag: str, side: str, depth: str, sides: int, is_ragged: bool
    ) -> tuple[str, Callable[[int, int], str]]:
        """Statements that load four depths of up to four sides, and the expression for each side at each depth.

        Past the inner dimension they are 0. Other overshoot is never stored.
        """
        name = self.name

        def position(across: int, down: int) -> str:
            return (
                f"{name}_start + ({side} + {across}u) * params.{name}_side + ({depth} + {down}u) * params.{name}_depth"
            )

        def element(across: int, down: int) -> str:
            value = f"{tag}_{down}.{_PARTS[across]}" if self._by_side else f"{tag}_{across}.{_PARTS[down]}"
            return f"select({self._type}(0), {value}, {depth} + {down}u < params.k)" if is_ragged else value

        if self._by_side:
            loads = [f"{name}(({position(0, down)}) / 4u)" for down in range(4)]
        elif self.by_depth:
            loads = [f"{name}(({position(across, 0)}) / 4u)" for across in range(sides)]
        else:
            loads = [f"vec4({', '.join(f'{name}({position(at, down)})' for down in range(4))})" for at in range(sides)]
        return " ".join(f"let {tag}_{at} = vec4<{self._type}>({load});" for at, load in enumerate(loads)), element

    def span(self, layers: tuple[int, int], sides: tuple[int, int], depths: tuple[int, int]) -> Span:
        low, high = span(self.stack, *layers)
        for ends, dim, stride in zip((sides, depths), *self._matrix[:2], strict=True):
            reached = ends[0] * stride, (min(ends[1], dim) - 1) * stride
            low, high = low + min(reached), high + max(reached)
        return self._offset + low, self._offset + high


def prepare(context: Context, call: Call, skipping: Skipping | None = None) -> Kernel:
    result, k = call.result, call.reads[0].window.shape[-1]
    (m, n), batch = result.shape[-2:], prod(result.shape[:-2])
    tiling, length = choose(context.traits, result, k)
    slices, tiles_down, tiles_across = -(-k // length), -(-m // tiling.height), -(-n // tiling.width)
    tiles = slices * batch * tiles_down * tiles_across
    params = {"m": m, "k": k, "n": n, "batch": batch, "slice": length}
    params |= {"tiles": tiles, "tiles_down": tiles_down, "tiles_across": tiles_across}
    a, b = (
        _Operand("a", call.reads[0], result.dtype, -2, params),
        _Operand("b", call.reads[1], result.dtype, -1, params),
    )
    stacks = {"a": a.stack, "b": b.stack}
    if skipping is not None:
        params["reach"] = skipping.reach
        if skipping.flags is not None:
            stacks["flags"], params["flags_offset"] = skipping.flags, skipping.flags.offset
    shader = _shader(call, tiling, a, b, Walk("stack", stacks, params), skipping)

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


def _shader(call: Call, tiling: _Tiling, a: _Operand, b: _Operand, stack: Walk, skipping: Skipping | None) -> Shader:
    dtype, k = call.result.dtype, call.reads[0].window.shape[-1]
    quad, output = f"vec4<{wgsl_type(dtype)}>", Binding("out", dtype, call.result.shape[-1] % 4 == 0)
    narrowed = ", ".join(expressions.cast(f"sums.{part}", widened(dtype), dtype) for part in _PARTS)
    store = "if column < params.n { out(at / 4u, values); }"
    if not output.quads:
        store = """for (var i = column; i < min(column + 4u, params.n); i++) {
        out(at + i - column, values.x);
        values = values.yzwx;
    }"""
    declarations = f"""
fn put(layer: u32, row: u32, column: u32, sums: {quad}) {{
    let at = (layer * params.m + row) * params.n + column;
    var values = vec4({narrowed});
    if row < params.m {{ {store} }}
}}"""
    if tiling.staged:
        declarations += f"""
var<workgroup> a_tile: array<{quad}, {tiling.height * _STAGED_DEPTH // 4}>;
var<workgroup> b_tile: array<{quad}, {tiling.width * _STAGED_DEPTH // 4}>;"""
    spots = tiling.down * tiling.across
    if tiling.deep > 1:
        declarations += f"\nvar<workgroup> shares: array<{quad}, {tiling.rows * tiling.deep * spots}>;"
    # Neighbouring threads read neighbouring quads of the larger operand.
    is_along = (a if tiling.down > 1 else b).by_depth
    spot, member = (
        (f"lane / {tiling.deep}u", f"lane % {tiling.deep}u") if is_along else (f"lane % {spots}u", f"lane / {spots}u")
    )

    def multiply(row: int, column: int, left: str, right: str) -> str:
        total = f"sum{row}_{column}"
        if call.op is WEIGH:
            return f"{total} = select(fma(vec4({left}), {right}, {total}), {total}, {left} == 0.0);"
        return (
            f"{total} = fma(vec4({left}), {right}, {total});"
            if KINDS[dtype] == "f"
            else f"{total} += {left} * {right};"
        )

    loop = (_staged_loop if tiling.staged else _direct_loop)(tiling, a, b, k, multiply)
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
    let spot = {spot if tiling.deep > 1 else "lane"};
    let member = {member if tiling.deep > 1 else "0u"};
    let across = spot % {tiling.across}u;
    let down = {f"spot / {tiling.across}u" if tiling.down > 1 else "0u"};
    {" ".join(f"var sum{row}_{column} = {quad}();" for row in range(tiling.rows) for column in range(tiling.quads))}
    {loop if skipping is None else _skipped(loop, skipping, stack)}
    {_team_sums(tiling) if tiling.deep > 1 else ""}
    {_stores(tiling, in_turn=call.epilogue is not None)}"""
    inputs = [a.binding, b.binding, *[Binding("flags", uint32)] * ("flags" in stack.windows)]
    return Shader(inputs, [output], spots * tiling.deep * tiling.per_group, body, declarations)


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


def _team_sums(tiling: _Tiling) -> str:
    """The first member of each team adds up the others' sums, and goes on alone."""
    spots, rows = tiling.down * tiling.across, range(tiling.rows)

    def share(row: int, member: str) -> str:
        return f"shares[({row * tiling.deep}u + {member}) * {spots}u + spot]"

    return f"""{" ".join(f"{share(row, 'member')} = sum{row}_0;" for row in rows)}
    workgroupBarrier();
    if member > 0u {{ return; }}
    for (var other = 1u; other < {tiling.deep}u; other++) {{
        {" ".join(f"sum{row}_0 += {share(row, 'other')};" for row in rows)}
    }}"""


def _direct_loop(tiling: _Tiling, a: _Operand, b: _Operand, k: int, multiply: Callable[..., str]) -> str:
    lines = []
    for column in range(tiling.quads):
        loads, element = b.block(
            f"b{column}", f"left + (across + {column * tiling.across}u) * 4u", "depth", 4, k % 4 > 0
        )
        lines += [loads, *(f"let right{column}_{step} = {_quad(element, step)};" for step in range(4))]
    for first in range(0, tiling.rows, 4):
        sides = min(4, tiling.rows)
        loads, element = a.block(f"a{first}", f"top + down * 4u + {first}u", "depth", sides, k % 4 > 0)
        lines.append(loads)
        lines += [
            multiply(first + row, column, element(row, step), f"right{column}_{step}")
            for row in range(sides)
            for column in range(tiling.quads)
            for step in range(4)
        ]
    return f"""for (var depth = start + member * 4u; depth < stop; depth += {4 * tiling.deep}u) {{
        {" ".join(lines)}
    }}"""


def _staged_loop(tiling: _Tiling, a: _Operand, b: _Operand, k: int, multiply: Callable[..., str]) -> str:
    """Half of the threads fetch blocks of each operand. The workgroup's tiles have one row of quads for each depth."""
    half, per_side = tiling.down * tiling.across // 2, _STAGED_DEPTH // 4

    def fill(operand: _Operand, corner: str, quads: int, block: str) -> str:
        loads, element = operand.block("own", f"{corner} + side * 4u", "depth + deep", 4, k % _STAGED_DEPTH > 0)
        stores = [f"{operand.name}_tile[(deep + {at}u) * {quads}u + side] = {_quad(element, at)};" for at in range(4)]
        assert quads * per_side <= half
        return f"""if {block} < {quads * per_side}u {{
            let side = {block} / {per_side}u;
            let deep = {block} % {per_side}u * 4u;
            {loads} {" ".join(stores)}
        }}"""

    a_quads, b_quads = tiling.height // 4, tiling.width // 4
    lines = [
        f"let left{at} = a_tile[step * {a_quads}u + down + {at * tiling.down}u];" for at in range(tiling.rows // 4)
    ]
    lines += [
        f"let right{at} = b_tile[step * {b_quads}u + across + {at * tiling.across}u];" for at in range(tiling.quads)
    ]
    lines += [
        multiply(row, column, f"left{row // 4}.{_PARTS[row % 4]}", f"right{column}")
        for row in range(tiling.rows)
        for column in range(tiling.quads)
    ]
    return f"""for (var depth = start; depth < stop; depth += {_STAGED_DEPTH}u) {{
        {fill(a, "top", a_quads, "lane")}
        {fill(b, "left", b_quads, f"(lane - {half}u)")}
        workgroupBarrier();
        for (var step = 0u; step < {_STAGED_DEPTH}u; step++) {{
            {" ".join(lines)}
        }}
        workgroupBarrier();
    }}"""


def _stores(tiling: _Tiling, in_turn: bool) -> str:
    """With `in_turn`, the rows move up to be stored by one statement, so that an epilogue is compiled only once."""

    def put(row: str, sums: int) -> str:
        place = f"top + ({row} / 4u * {tiling.down}u + down) * 4u + {row} % 4u"
        return " ".join(
            f"put(layer, {place}, left + (across + {column * tiling.across}u) * 4u, sum{sums}_{column});"
            for column in range(tiling.quads)
        )

    if not in_turn:
        return " ".join(put(f"{row}u", row) for row in range(tiling.rows))
    moves = [f"sum{row - 1}_{at} = sum{row}_{at};" for row in range(1, tiling.rows) for at in range(tiling.quads)]
    return f"for (var row = 0u; row < {tiling.rows}u; row++) {{ {put('row', 0)} {' '.join(moves)} }}"


def _quad(element: Callable[[int, int], str], depth: int) -> str:
    return f"vec4({', '.join(element(side, depth) for side in range(4))})"
