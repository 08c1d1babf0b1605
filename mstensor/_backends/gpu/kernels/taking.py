"""Picks slices by indices, and adds them back."""

from math import isqrt

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import indices, sorting
from mstensor._backends.gpu.kernels.elementwise import bits_of
from mstensor._backends.gpu.kernels.epilogue import kernel_of
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.dtypes import uint32
from mstensor._base.shapes import around_axis
from mstensor._ir.spec import spec_of
from mstensor._ir.task import Call, Kernel

_THREADS = 256


def take(context: Context, call: Call) -> Kernel:
    x, chosen = call.reads
    bits, pieces = bits_of(call.result.dtype) if call.epilogue is None else (call.result.dtype, 1)
    _, dim, inner = around_axis(x.window.shape, call.params)
    count, quads = call.result.size * pieces, inner * pieces % 4 == 0
    values = "x(source(thread * 4u) / 4u)"
    if not quads:
        values = f"vec4({', '.join(f'x(source(min(thread * 4u + {part}u, params.count - 1u)))' for part in range(4))})"
    source = """
fn source(at: u32) -> u32 {
    let slice = at / params.inner;
    return (slice / params.taken * params.dim + positions(slice % params.taken)) * params.inner + at % params.inner;
}"""
    body = f"if thread * 4u < params.count {{ out(thread, {values}); }}"
    inputs = [Binding("x", bits, quads), Binding("positions", uint32)]
    pick = kernel_of(
        context,
        call,
        Shader(inputs, [Binding("out", bits, quads=True)], _THREADS, body, source),
        -(-count // (4 * _THREADS)),
        {"count": count, "taken": chosen.spec.size, "inner": inner * pieces, "dim": dim},
        lambda first, stop: [None, None, (4 * _THREADS * first, 4 * _THREADS * stop)],
    )
    positions = indices.positions(context, chosen.spec, dim, call.exact)
    return lambda data, unchecked, *others: pick(data, positions(unchecked), *others)


def untake(context: Context, call: Call) -> Kernel:
    """Sorts the slices by position, and then each element sums its own run of them.

    There are no atomics, so every call gives the same bits. Summing a run's whole blocks first keeps loops short.
    """
    result, chosen = call.result, call.reads[1].spec
    outer, dim, inner = around_axis(result.shape, call.params)
    width, block = 1 if inner % 4 else 4, isqrt(chosen.size)
    blocks, terms = chosen.size // block, call.reads[0].spec.size
    params = {"dim": dim, "inner": inner // width, "taken": chosen.size, "block": block, "blocks": blocks}
    slices, sums, out = (Binding(name, result.dtype, quads=width == 4) for name in ("slices", "sums", "out"))
    positions, order, starts = (Binding(name, uint32) for name in ("positions", "order", "starts"))

    def kernel(inputs: list[Binding], output: Binding, size: int, body: str, work: int) -> Kernel:
        start = f"if thread >= params.count {{ return; }} var total = {out.value_type}();"
        each = 4 if output.quads else 1
        own = call if output is out else call._replace(result=spec_of((size,), output.dtype, context), epilogue=None)
        return kernel_of(
            context,
            own,
            Shader(inputs, [output], _THREADS, start + body),
            -(-size // (each * _THREADS)),
            {**params, "count": size // each},
            lambda first, stop: [*[None] * len(inputs), (each * _THREADS * first, each * _THREADS * stop)],
            work=size + work,
        )

    check = indices.positions(context, chosen, dim, call.exact)
    sort = sorting.ordering(context, uint32, 1, chosen.size, chosen.size, descending=False, positions=uint32)
    find_runs = kernel([positions, order], starts, dim + 1, _FIND_RUN, dim * chosen.size.bit_length())
    sum_blocks = kernel([slices, positions, order], sums, outer * blocks * inner, _SUM_BLOCK, terms)
    sum_runs = kernel([slices, sums, order, starts], out, result.size, _SUM_RUN, terms)

    def run(data: GpuArray, unchecked: GpuArray, *others: object) -> object:
        ranked = sort(places := check(unchecked))
        return sum_runs(data, sum_blocks(data, places, ranked), ranked, find_runs(places, ranked), *others)

    return run


_FIND_RUN = """
    var low = 0u;
    var high = params.taken;
    while low < high {
        let middle = low + (high - low) / 2u;
        let is_later = positions(order(middle)) < thread;
        low = select(low, middle + 1u, is_later);
        high = select(middle, high, is_later);
    }
    starts(thread, low);"""

_SUM_BLOCK = """
    let first = thread / params.inner % params.blocks * params.block;
    let earlier = thread / params.inner / params.blocks * params.taken;
    let is_in_a_run = positions(order(first)) == positions(order(first + params.block - 1u));
    for (var at = first; at < first + select(0u, params.block, is_in_a_run); at++) {
        total += slices((earlier + order(at)) * params.inner + thread % params.inner);
    }
    sums(thread, total);"""

_SUM_RUN = """
    let position = thread / params.inner % params.dim;
    let line = thread / params.inner / params.dim;
    let within = thread % params.inner;
    let stop = starts(position + 1u);
    var at = starts(position);
    var next_block = (at + params.block - 1u) / params.block;
    while at < stop {
        if (at == next_block * params.block) & (stop - at >= params.block) {
            total += sums((line * params.blocks + next_block) * params.inner + within);
            at += params.block;
            next_block++;
        } else {
            total += slices((line * params.taken + order(at)) * params.inner + within);
            at++;
        }
    }
    out(thread, total);"""
