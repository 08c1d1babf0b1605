"""Products of many floats. A partial product is a pair of a mantissa and a power of 2, so it never leaves the range."""

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.expressions import wgsl_type
from mstensor._backends.gpu.kernels import scans
from mstensor._backends.gpu.shader import BeyondAdapterError
from mstensor._base.dtypes import KINDS
from mstensor._base.shapes import Shape
from mstensor._ir.task import Call, Kernel
from mstensor._ops.products import OTHERS, PRODUCT

_OTHERS_CHUNK = 8  # Each of its elements reads all the others.
_EACH = "for (var at = first; at < stop; at += params.inner)"


def prepare(context: Context, call: Call) -> Kernel:
    kind = KINDS[call.result.dtype]
    if kind == "c":
        raise BeyondAdapterError
    return _level(context, call, call.reads[0].window.shape, True) if kind == "f" else scans.prepare(context, call)


def _level(context: Context, call: Call, shape: Shape, is_outermost: bool) -> Kernel:
    """The op on lines of floats, or further in on the pairs that are the totals of the level above."""
    chunks = scans.Chunks(
        context, shape, call.result.dtype, call.exact, _OTHERS_CHUNK if call.op is OTHERS else scans.CHUNK
    )
    kind, is_innermost = wgsl_type(call.result.dtype), chunks.per_line == 1
    one = f"vec2<{kind}>(1, 0)"

    def pair(name: str, at: str) -> str:
        return f"vec2({name}(2u * ({at})), {name}(2u * ({at}) + 1u))"

    def times(at: str) -> str:
        return f"total = times_{kind}(total, {f'split_{kind}(x({at}))' if is_outermost else pair('x', at)});"

    def store(name: str, at: str, as_pair: bool) -> str:
        both = f"{name}(2u * {at}, total.x); {name}(2u * {at} + 1u, total.y);"
        return both if as_pair else f"{name}({at}, joined_{kind}(total));"

    def kernel(names: list[str], body: str, gives_pairs: bool) -> Kernel:
        return chunks.kernel(names, body, {"x": 2 - is_outermost, "carries": 2, names[-1]: 1 + gives_pairs})

    def totals(gives_pairs: bool) -> Kernel:
        body = f"var total = {one}; {_EACH} {{ {times('at')} }} {store('totals', 'thread', gives_pairs)}"
        return kernel(["x", "totals"], body, gives_pairs)

    if call.op is PRODUCT:
        if is_innermost:
            return totals(gives_pairs=False)
        partial, rest = totals(gives_pairs=True), _level(context, call, chunks.totals_shape, False)
        return lambda x: rest(partial(x))

    result = store("out", "at", not is_outermost)
    if call.op is OTHERS:
        others = (
            f"for (var other = first; other < stop; other += params.inner) {{ if other != at {{ {times('other')} }} }}"
        )
        carry = one if is_innermost else pair("carries", "thread")
        body = f"let carry = {carry}; {_EACH} {{ var total = carry; {others} {result} }}"
    else:
        carry = "" if is_innermost else f"if start > 0u {{ total = {pair('carries', 'thread - params.inner')}; }}"
        body = f"var total = {one}; {carry} {_EACH} {{ {times('at')} {result} }}"
    if is_innermost:
        return kernel(["x", "out"], body, not is_outermost)
    partial, carries = totals(gives_pairs=True), _level(context, call, chunks.totals_shape, False)
    finish = kernel(["x", "carries", "out"], body, not is_outermost)
    return lambda x: finish(x, carries(partial(x)))
