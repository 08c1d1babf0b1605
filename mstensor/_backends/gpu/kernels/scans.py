"""Running sums and products. Each thread scans one chunk of a line, starting from the scan of the chunks' totals."""

from collections.abc import Mapping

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
CHUNK = 32


class Chunks:
    """Lines along the second of three axes, cut so that each thread has `size` elements of one."""

    def __init__(self, context: Context, shape: Shape, dtype: DataType, exact: bool, size: int = CHUNK) -> None:
        self._context, self._dtype, self._exact, self._size = context, dtype, exact, size
        self._shape = outer, length, inner = shape
        self.per_line = -(-length // size)
        self.totals_shape = outer, self.per_line, inner
        self._threads = outer * self.per_line * inner

    def kernel(self, names: list[str], body: str, widths: Mapping[str, int] = {}) -> Kernel:
        """A kernel whose output is the last name. `x` and `out` have an entry for each element, others for each chunk.

        `body` sees its chunk's `start` in the line, and the entries from `first` to `stop` in steps of `params.inner`.
        `widths` names the arrays whose entries are several numbers.
        """
        outer, length, inner = self._shape
        head = f"""
    if thread >= params.count {{ return; }}
    let slice = thread / params.inner;
    let start = slice % params.chunks * {self._size}u;
    let first = (slice / params.chunks * params.length + start) * params.inner + thread % params.inner;
    let stop = first + min({self._size}u, params.length - start) * params.inner;"""
        *inputs, output = (Binding(name, self._dtype) for name in names)
        launch = self._context.launch(
            Shader(inputs, [output], _THREADS, head + body),
            -(-self._threads // _THREADS),
            {"count": self._threads, "length": length, "inner": inner, "chunks": self.per_line},
            lambda first, stop: [self._span(name, widths.get(name, 1), first, stop) for name in names],
            exact=self._exact,
            work=outer * length * inner,
        )
        entries = outer * length * inner if output.name == "out" else self._threads
        return allocating(self._context, launch, entries * widths.get(output.name, 1), self._dtype)

    def _span(self, name: str, width: int, first: int, stop: int) -> Span:
        _, length, inner = self._shape
        low, high = first * _THREADS // inner, (min(stop * _THREADS, self._threads) - 1) // inner
        if name in ("x", "out"):
            start, last = (each // self.per_line * length + each % self.per_line * self._size for each in (low, high))
            return start * inner * width, (last + self._size) * inner * width
        return max(low - 1, 0) * inner * width, (high + 1) * inner * width


def prepare(context: Context, call: Call) -> Kernel:
    return scanning(context, COMBINERS[call.op], call.result.shape, call.result.dtype, call.exact)


def scanning(context: Context, combine: Elementwise, shape: Shape, dtype: DataType, exact: bool) -> Kernel:
    """A kernel that scans the second of three axes."""
    chunks = Chunks(context, shape, dtype, exact)

    def combined(a: str, b: str) -> str:
        return expressions.apply(combine, [a, b], dtype, dtype)

    def kernel(names: list[str], before: str = "", each: str = "", after: str = "") -> Kernel:
        body = f"""
    var at = first;
    var total = x(at);
    {before} {each}
    for (at += params.inner; at < stop; at += params.inner) {{
        let next = x(at);
        total = {combined("total", "next")};
        {each}
    }}
    {after}"""
        return chunks.kernel(names, body)

    if chunks.per_line == 1:
        return kernel(["x", "out"], each="out(at, total);")
    carry = "let carry = earlier(thread - select(0u, params.inner, start > 0u));"
    store = f"out(at, select(total, {combined('carry', 'total')}, start > 0u));"
    totals = kernel(["x", "totals"], after="totals(thread, total);")
    earlier = scanning(context, combine, chunks.totals_shape, dtype, exact)
    finish = kernel(["x", "earlier", "out"], carry, store)
    return lambda x: finish(x, earlier(totals(x)))
