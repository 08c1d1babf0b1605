"""Kernels whose results are positions."""

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import indices
from mstensor._backends.gpu.kernels.allocating import allocating
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import KINDS, uint32
from mstensor._ir.task import Call, Kernel

_THREADS = 256


def iota(context: Context, call: Call) -> Kernel:
    body = "if thread < params.quads { out(thread, vec4(0u, 1u, 2u, 3u) + thread * 4u); }"
    quads = -(-call.result.size // 4)
    launch = context.launch(
        Shader([], [Binding("out", uint32, quads=True)], _THREADS, body),
        -(-quads // _THREADS),
        {"quads": quads},
        lambda first, stop: [(4 * _THREADS * first, 4 * _THREADS * stop)],
    )
    return allocating(context, launch, call.result.size, uint32)


def checked(context: Context, call: Call) -> Kernel:
    return indices.positions(context, call.reads[0].spec, call.params.dim, call.exact, call.params.refusal)


def search(context: Context, call: Call) -> Kernel:
    """One bisection for each value."""
    x, values = (each.spec for each in call.reads)
    kind = expressions.wgsl_type(x.dtype)
    precedes = f"less_{kind}(a, b) | (isnan_{kind}(b) & !isnan_{kind}(a))" if KINDS[x.dtype] == "f" else "a < b"
    body = f"""
    if thread >= params.count {{ return; }}
    let value = values(thread);
    var low = 0u;
    var high = params.length;
    while low < high {{
        let middle = low + (high - low) / 2u;
        let is_later = {"precedes(x(middle), value)" if call.params == "left" else "!precedes(value, x(middle))"};
        low = select(low, middle + 1u, is_later);
        high = select(middle, high, is_later);
    }}
    out(thread, low);"""
    inputs = [Binding("x", x.dtype), Binding("values", x.dtype)]
    order = f"fn precedes(a: {kind}, b: {kind}) -> bool {{ return {precedes}; }}"
    launch = context.launch(
        Shader(inputs, [Binding("out", uint32)], _THREADS, body, order),
        -(-values.size // _THREADS),
        {"count": values.size, "length": x.size},
        lambda first, stop: [None, *[(_THREADS * first, _THREADS * stop)] * 2],
        work=values.size * x.size.bit_length(),
    )
    return allocating(context, launch, call.result.size, uint32)
