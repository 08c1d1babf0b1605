"""The kernel of a loop without folds. It also gathers: a slice or a transpose is a copy whose input has strides."""

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.points import Points
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS, uint8, uint16, uint32
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window
from mstensor._ops.table import CONVERT


def converting(read: Read, result: Spec) -> Loop:
    """The loop that stores what a read shows, in the result's type."""
    return Loop(read.window.shape, (), (read,), (Step(CONVERT, result.dtype, (0,)),), (Write(result, 1),), exact=True)


def bits_of(dtype: DataType) -> tuple[DataType, int]:
    """An unsigned type, and how many of it make one element. Moved as those, every dtype is exact on every adapter."""
    return {1: (uint8, 1), 2: (uint16, 1), 4: (uint32, 1), 8: (uint32, 2), 16: (uint32, 4)}[WIDTHS[dtype]]


def in_pieces(window: Window, pieces: int) -> Window:
    """A window on elements, as one on their pieces."""
    return Window((*window.shape, pieces), (*(stride * pieces for stride in window.strides), 1), window.offset * pieces)


def prepare(context: Context, loop: Loop) -> Kernel:
    results = [each.spec for each in loop.writes]
    if loop.is_copy and not loop.reads[0].spec.is_scalar:
        (source, window), (bits, pieces) = loop.reads[0], bits_of(results[0].dtype)
        read = Read(spec_of((source.size, pieces), bits, context), in_pieces(window, pieces))
        loop = converting(read, spec_of(read.window.shape, bits, context))._replace(exact=loop.exact)
    points = Points(context, loop, range(len(loop.shape)))
    loads, steps = points.load(range(len(loop.reads))), finish(points, loop, "quad")
    # A software adapter pays for each thread that it starts, and runs eight as one vector. But Mesa 22 allows a thread
    # 65,535 turns of all its loops together, so ops with loops of their own get one round.
    threads, rounds = (256, 1) if context.traits.cooperative or points.has_loops else (8, 128)
    own, turns = f"(group * {rounds}u + turn) * {threads}u + lane", f"{rounds}u"
    find = f"let quad = {own};\n        if quad >= params.quads {{ return; }}"
    if rounds > 1:  # Threads that may leave a loop apart need masks, so those past the end repeat the last quad.
        turns = f"min({rounds}u, (params.quads + {threads - 1}u) / {threads}u - group * {rounds}u)"
        find = f"let quad = min({own}, params.quads - 1u);"
    body = f"""
    for (var turn = 0u; turn < {turns}; turn++) {{
        {find}
        {points.near.start("quad * 4u")}
        {loads}
        {steps}
    }}"""
    per_group = 4 * threads * rounds

    def reach(first: int, stop: int) -> list[Span]:
        ends = per_group * first, per_group * stop
        return [*points.spans(ends), *[ends] * len(results)]

    launch = context.launch(
        Shader(points.inputs, outputs(loop, quads=True), threads, body, points.declarations),
        -(-loop.size // per_group),
        {"quads": -(-loop.size // 4), **points.params},
        reach,
        late=points.late,
        exact=loop.exact,
        work=loop.size * len(loop.program),
    )
    return points.kernel(launch, results)


def outputs(loop: Loop, quads: bool) -> list[Binding]:
    return [Binding(f"out{at}", each.spec.dtype, quads) for at, each in enumerate(loop.writes)]


def finish(points: Points, loop: Loop, index: str, part: str = "") -> str:
    """Statements that compute and store all the writes, once the reads are loaded."""
    stores = [f"out{at}({index}, v{each.value}{part});" for at, each in enumerate(loop.writes)]
    return " ".join([points.compute([each.value for each in loop.writes], ()), *stores])
