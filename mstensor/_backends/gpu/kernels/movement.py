"""Kernels that move elements without looking at them. They work on bits, so every dtype is exact on every adapter."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import prod

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import joining
from mstensor._backends.gpu.kernels.elementwise import bits_of, in_pieces
from mstensor._backends.gpu.kernels.joining import Part
from mstensor._backends.gpu.kernels.strides import Walk, span
from mstensor._backends.gpu.launch import Launch, Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import WIDTHS
from mstensor._ir.task import Call, Kernel, picker

_THREADS = 256
_SMALL = 1 << 14  # Up to so many elements, a launch costs more than its work.
_BATCH = 16


def zeroing(context: Context, count: int, dtype: DataType) -> Launch:
    """Fills an array with zeros."""
    bits, pieces = bits_of(dtype)
    quads = -(-count * pieces // 4)
    shader = Shader([], [Binding("out", bits, True)], _THREADS, "if thread < params.quads { out(thread, vec4(0u)); }")
    return context.launch(
        shader,
        -(-quads // _THREADS),
        {"quads": quads},
        lambda first, stop: [(4 * _THREADS * first, 4 * _THREADS * stop)],
    )


def assemble(context: Context, call: Call) -> Kernel:
    size, dtype = call.result.size, call.result.dtype
    parts = [
        Part(at, read.window, target) for at, (read, target) in enumerate(zip(call.reads, call.params, strict=True))
    ]
    parts = [each for each in parts if 0 not in each.target.shape]
    has_gaps = sum(prod(each.target.shape) for each in parts) < size
    is_paged = max(call.result.nbytes, *(each.spec.nbytes for each in call.reads)) > context.traits.page_bytes
    saves_launches = len(parts) + has_gaps > 1 and size <= _SMALL and not is_paged and WIDTHS[dtype] <= 4
    if (call.epilogue is not None or saves_launches) and (kernel := joining.prepare(context, call, parts)):
        return kernel
    if call.epilogue is not None:
        raise BeyondAdapterError
    allocate, zero = context.memory.allocator(size, dtype), zeroing(context, size, dtype) if has_gaps else None
    batches = ([each] for each in parts) if is_paged else _batches(parts, min(context.traits.max_bindings - 1, _BATCH))
    launches = [(picker([part.place for part in each]), _placing(context, dtype, each)) for each in batches]

    def run(*data: GpuArray) -> GpuArray:
        out = allocate()
        if zero:
            zero(out)
        for pick, place in launches:
            place(*pick(data), out)
        return out

    return run


def _batches(parts: Sequence[Part], size: int) -> Iterator[Sequence[Part]]:
    """Small parts share a launch if they differ only in where they lie and in their first length."""
    alike = defaultdict(list)
    for part in parts:
        if prod(part.source.shape) > _SMALL:
            yield [part]
        else:
            alike[part.source.shape[1:], part.source.strides, part.target.strides].append(part)
    for each in alike.values():
        if 2 * len(each) < size:
            yield from ([part] for part in each)
            continue
        # Every batch has one size, and so one shader. The last is filled with parts that have no elements.
        place, source, target = each[-1]
        each.extend([Part(place, source._replace(shape=(0,)), target)] * (-len(each) % size))
        yield from (each[at : at + size] for at in range(0, len(each), size))


def _placing(context: Context, dtype: DataType, parts: Sequence[Part]) -> Launch:
    """Copies a window of each input into a window of the output. Those of the largest part serve for all."""
    bits, pieces = bits_of(dtype)
    counts = [prod(each.source.shape) * pieces for each in parts]
    largest = parts[counts.index(max(counts))]
    windows = {"x": in_pieces(largest.source, pieces), "out": in_pieces(largest.target, pieces)}
    numbers = {
        "count": counts,
        "x_offset": [each.source.offset * pieces for each in parts],
        "out_offset": [each.target.offset * pieces for each in parts],
    }
    params = {f"{name}{at}": each for name, row in numbers.items() for at, each in enumerate(row)}
    walk = Walk("c", windows, params)
    params["per_part"] = per_part = -(-max(counts) // 4)
    quads = (
        walk.shape[-1] % 4 == 0
        and all(
            each.strides[-1] == 1 and not any(step % 4 for step in each.strides[:-1]) for each in walk.windows.values()
        )
        and not any(each % 4 for row in numbers.values() for each in row)
    )
    here, there = (f"({name}_offset + {walk.position(name)}){' / 4u' * quads}" for name in windows)
    inputs = [Binding(f"x{at}", bits, quads) for at in range(len(parts))]

    def chosen(statement: Callable[[int], str]) -> str:
        cases = [f"{f'case {at}u' if at else 'default'}: {{ {statement(at)} }}" for at in range(len(parts))]
        return f"switch part {{ {' '.join(cases)} }}" if len(parts) > 1 else statement(0)

    body = f"""
    let part = {"thread / params.per_part" if len(parts) > 1 else "0u"};
    let first = (thread - part * params.per_part) * 4u;
    if part >= {len(parts)}u {{ return; }}
    {" ".join(f"var {name}: u32;" for name in numbers)}
    {chosen(lambda at: " ".join(f"{name} = params.{name}{at};" for name in numbers))}
    {walk.start("first")}
    for (var at = first; at < min(first + 4u, count); at += {4 if quads else 1}u) {{
        let source = {here};
        var value: {inputs[0].value_type};
        {chosen(lambda at: f"value = x{at}(source);")}
        out({there}, value);
        {walk.advance()}
    }}"""

    def reach(first: int, stop: int) -> list[Span]:
        return [span(window, 4 * _THREADS * first, 4 * _THREADS * stop) for window in windows.values()]

    shader, groups = (
        Shader(inputs, [Binding("out", bits, quads)], _THREADS, body),
        -(-per_part * len(parts) // _THREADS),
    )
    return context.launch(shader, groups, params, reach if len(parts) == 1 else None)
