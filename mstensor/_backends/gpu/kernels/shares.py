"""Attention's softmax over a block of scores, and its derivative. A team of threads has each row."""

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.dtypes import float32
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel

# Mesa 22 ends a thread's loops after 65,535 turns in all, and there are three passes over a row's quads.
_MOST_KEYS_PER_THREAD = 1 << 15
_SHORT_ROW = 1024


def prepare(
    context: Context, scores: Spec, diagonal: int, reach: int, slope_scale: float | None, exact: bool
) -> Kernel:
    """A kernel from scores to their shares, of which it writes those before the column `reach`.

    Row `i` of each matrix sees the columns up to `diagonal + i`. With `slope_scale`, the kernel also takes the shares'
    gradient, and also gives that many times the scores' gradient.
    """
    *_, rows, keys = scores.shape
    if context.traits.cooperative or keys > _MOST_KEYS_PER_THREAD:
        threads, team = 256, 32 if keys <= _SHORT_ROW else 256
    else:
        threads, team = 8, 1
    if keys > team * _MOST_KEYS_PER_THREAD:
        raise BeyondAdapterError
    count, per_group = scores.size // keys, threads // team
    shader = _shader(threads, team, keys % 4 == 0, has_slopes=slope_scale is not None)
    arrays = len(shader.inputs) + len(shader.outputs)

    def spans(first: int, stop: int) -> list[Span]:
        return [(first * per_group * keys, stop * per_group * keys)] * arrays

    (scale,) = expressions.scalar_words(slope_scale or 0, float32)
    params = {
        "count": count,
        "rows": rows,
        "keys": keys,
        "diagonal": diagonal,
        "reach": min(reach, keys),
        "scale": scale,
    }
    launch = context.launch(shader, -(-count // per_group), params, spans, exact=exact, work=8 * scores.size)
    allocate = context.memory.allocator(scores.size, float32)

    def run(*data: GpuArray) -> object:
        results = [allocate() for _ in data]
        launch(*data, *results)
        return results if len(results) > 1 else results[0]

    return run


def _shader(threads: int, team: int, quads: bool, has_slopes: bool) -> Shader:
    def load(name: str) -> str:
        if quads:
            return f"{name}((start + column) / 4u)"
        return f"vec4({', '.join(f'{name}(start + min(column + {at}u, params.keys - 1u))' for at in range(4))})"

    def store(name: str, value: str) -> str:
        if quads:
            return f"{name}((start + column) / 4u, {value});"
        return " ".join(
            f"if column + {at}u < params.keys {{ {name}(start + column + {at}u, {value}.{part}); }}"
            for at, part in enumerate("xyzw")
        )

    def over_team(name: str, combined: str) -> str:
        """Statements that give each member's variable the whole team's value."""
        if team == 1:
            return ""
        return f"""workgroupBarrier(); partial[lane] = {name}; workgroupBarrier();
    for (var step = {team // 2}u; step > 0u; step /= 2u) {{
        if member < step {{ let a = partial[lane]; let b = partial[lane + step]; partial[lane] = {combined}; }}
        workgroupBarrier();
    }}
    {name} = partial[lane - member];"""

    def each_quad(stop: str) -> str:
        return f"for (var column = member * 4u; column < {stop}; column += {4 * team}u)"

    declarations = f"""
var<workgroup> partial: array<f32, {threads}>;
fn score(start: u32, column: u32, seen: u32) -> vec4<f32> {{
    return select(vec4(negative_f32(infinity_f32())), {load("scores")}, vec4(0u, 1u, 2u, 3u) + column < vec4(seen));
}}
fn exponentials(x: vec4<f32>) -> vec4<f32> {{
    return vec4(exp_f32(x.x), exp_f32(x.y), exp_f32(x.z), exp_f32(x.w));
}}
// What has no share has no effect, even if it is NaN.
fn times(share: vec4<f32>, x: vec4<f32>) -> vec4<f32> {{
    return select(share * x, vec4(0.0), bitcast<vec4<u32>>(share) == vec4(0u));
}}"""
    body = f"""
    let member = lane % {team}u;
    let is_real = thread / {team}u < params.count;
    let row = min(thread / {team}u, params.count - 1u);
    let start = row * params.keys;
    let seen = min(params.keys, params.diagonal + row % params.rows + 1u);
    var peak = -0x1.fffffep127f;
    {each_quad("seen")} {{
        let x = score(start, column, seen);
        peak = max(max(max(x.x, x.y), max(x.z, x.w)), peak);
    }}
    {over_team("peak", "max(a, b)")}
    peak = select(peak, 0.0, isinf_f32(peak));
    var sums = vec4(0.0);
    var pulls = vec4(0.0);
    {each_quad("seen")} {{
        let powers = exponentials(score(start, column, seen) - peak);
        sums += powers;
        {f"pulls += times(powers, {load('slopes')});" * has_slopes}
    }}
    var total = sums.x + sums.y + sums.z + sums.w;
    var pull = pulls.x + pulls.y + pulls.z + pulls.w;
    {over_team("total", "a + b")}
    {over_team("pull", "a + b") * has_slopes}
    // A query that may see no key gets zeros, and not 0 / 0.
    let unit = 1.0 / select(total, 1.0, is_zero_f32(total));
    {each_quad("select(0u, params.reach, is_real)")} {{
        var share = vec4(0.0);
        var slope = vec4(0.0);
        if column < seen {{
            share = exponentials(score(start, column, seen) - peak) * unit;
            {f"slope = times(share, ({load('slopes')} - pull * unit) * bitcast<f32>(params.scale));" * has_slopes}
        }}
        {store("shares", "share")}
        {store("score_slopes", "slope") * has_slopes}
    }}"""
    inputs, outputs = (
        [Binding(name, float32, quads) for name in names[: 1 + has_slopes]]
        for names in (["scores", "slopes"], ["shares", "score_slopes"])
    )
    return Shader(inputs, outputs, threads, body, declarations)
