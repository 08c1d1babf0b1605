"""Running sums and products. Each thread scans one chunk of a line, starting from the scan of the chunks' totals."""

from mstensor._backends.gpu import expressions
from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.allocating import allocating
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.shapes import Shape
from mstensor._ir.op import Elementwise
from mstensor._ir.task import Call, Kernel
from mstensor._ops.scans import COMBINERS

_THREADS = 64
_CHUNK = 32


def prepare(context: Context, call: Call) -> Kernel:
    return scanning(context, COMBINERS[call.op], call.result.shape, call.result.dtype, call.exact)


def scanning(context: Context, combine: Elementwise, shape: Shape, dtype: DataType, exact: bool) -> Kernel:
    """A kernel that scans the second of three axes."""
    outer, length, inner = shape
    chunks = -(-length // _CHUNK)
    count = outer * chunks * inner
    params = {"count": count, "length": length, "inner": inner, "chunks": chunks}

    def combined(a: str, b: str) -> str:
        return expressions.apply(combine, [a, b], dtype, dtype)

    def spans(first: int, stop: int) -> dict[str, Span]:
        low, high = first * _THREADS // inner, (min(stop * _THREADS, count) - 1) // inner
        start, end = ((each // chunks * length + each % chunks * _CHUNK) * inner for each in (low, high))
        lines, totals = (start, end + _CHUNK * inner), (max(low - 1, 0) * inner, (high + 1) * inner)
        return {"x": lines, "out": lines, "earlier": totals, "totals": totals}

    def kernel(names: list[str], size: int, before: str = "", each: str = "", after: str = "") -> Kernel:
        body = f"""
    if thread >= params.count {{ return; }}
    let slice = thread / params.inner;
    let start = slice % params.chunks * {_CHUNK}u;
    var at = (slice / params.chunks * params.length + start) * params.inner + thread % params.inner;
    var total = x(at);
    {before} {each}
    for (var step = start + 1u; step < min(start + {_CHUNK}u, params.length); step++) {{
        at += params.inner;
        let next = x(at);
        total = {combined("total", "next")};
        {each}
    }}
    {after}"""
        *inputs, output = (Binding(name, dtype) for name in names)
        launch = context.launch(
            Shader(inputs, [output], _THREADS, body),
            -(-count // _THREADS),
            params,
            lambda first, stop: [spans(first, stop)[name] for name in names],
            exact=exact,
            work=outer * length * inner,
        )
        return allocating(context, launch, size, dtype)

    if chunks == 1:
        return kernel(["x", "out"], outer * length * inner, each="out(at, total);")
    carry = "let carry = earlier(thread - select(0u, params.inner, start > 0u));"
    store = f"out(at, select(total, {combined('carry', 'total')}, start > 0u));"
    totals = kernel(["x", "totals"], count, after="totals(thread, total);")
    earlier = scanning(context, combine, (outer, chunks, inner), dtype, exact)
    finish = kernel(["x", "earlier", "out"], outer * length * inner, carry, store)
    return lambda x: finish(x, earlier(totals(x)))
