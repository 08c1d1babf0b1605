"""A stable merge sort, which for top-k cuts each run to k. It compares bits, so every dtype sorts on every adapter.

An item is a `vec3` of an element's high and low word and its position. A narrow element has only the first.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels.elementwise import bits_of
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, WIDTHS, uint32
from mstensor._ir.task import Call, Kernel
from mstensor._ops.sorting import ARGSORT

_THREADS = 64
_FIRST_RUN = 16  # Sorted in registers.
_PIECE = 16  # How much of a merged run one thread writes.

_Pass: TypeAlias = Callable[[Sequence[GpuArray]], tuple[GpuArray, ...]]


class _Runs(NamedTuple):
    """A row of `length` elements as sorted runs, each the first `kept` of `width` elements. They lie end to end."""

    length: int
    width: int
    kept: int

    @property
    def number(self) -> int:
        return -(-self.length // self.width)

    @property
    def row(self) -> int:
        return (self.number - 1) * self.kept + min(self.kept, self.length - (self.number - 1) * self.width)


class _Array(NamedTuple):
    """One array of items, with `words` of its binding's elements for each."""

    binding: Binding
    words: int


def prepare(context: Context, call: Call) -> Kernel:
    (height, length), wanted = call.reads[0].window.shape, call.result.shape[1]
    positions = call.result.dtype if call.op is ARGSORT else None
    return ordering(context, call.reads[0].spec.dtype, height, length, wanted, call.params, positions)


def ordering(
    context: Context,
    dtype: DataType,
    height: int,
    length: int,
    wanted: int,
    descending: bool,
    positions: DataType | None,
) -> Kernel:
    """A kernel that gives the first `wanted` elements of each row in order, or their positions, as uint32 or int64."""
    bits, words = bits_of(dtype)
    inputs, before = [_Array(Binding("values", bits), words)], _Runs(length, 1, 1)
    passes: list[_Pass] = []
    while before.number > 1 or not passes:
        width = before.width * 2 if passes else _FIRST_RUN
        after = _Runs(length, width, min(width, wanted))
        outputs = [_Array(Binding("out_values", bits), words)]
        if positions is not None:
            places = Binding("out_positions", uint32)
            outputs = [_Array(places, WIDTHS[positions] // 4)] if after.number == 1 else [*outputs, _Array(places, 1)]
        declarations = _order(dtype, descending) + _access(inputs, outputs)
        passes.append(_pass(context, height, before, after, inputs, outputs, declarations))
        inputs = [_Array(each._replace(name=each.name.removeprefix("out_")), size) for each, size in outputs]
        before = after

    def run(*arrays: GpuArray) -> GpuArray:
        for each in passes:
            arrays = each(arrays)
        return arrays[0]

    return run


def _pass(
    context: Context,
    height: int,
    before: _Runs,
    after: _Runs,
    inputs: Sequence[_Array],
    outputs: Sequence[_Array],
    declarations: str,
) -> _Pass:
    pieces = -(-after.kept // _PIECE)
    count, joined = height * after.number * pieces, after.width // before.width * before.kept
    params = {"count": count, "pieces": pieces, "runs": after.number, "joined": joined}
    params |= {"row": before.row, "kept": before.kept, "out_row": after.row, "out_kept": after.kept}
    body = f"""
    if thread >= params.count {{ return; }}
    let row = thread / params.pieces / params.runs;
    let run = thread / params.pieces % params.runs;
    let source = row * params.row + run * params.joined;
    let available = min(params.joined, params.row - run * params.joined);
    let destination = row * params.out_row + run * params.out_kept;
    let wanted = min(available, params.out_kept);
    {_MERGE if before.width > 1 else _ranking()}"""

    def reach(first: int, stop: int) -> list[Span]:
        ends = [divmod(each // pieces, after.number) for each in (first * _THREADS, min(stop * _THREADS, count) - 1)]
        spans: list[Span] = []
        for arrays, runs, step in (inputs, before, joined), (outputs, after, after.kept):
            low, high = (row * runs.row + run * step for row, run in ends)
            spans += [(low * each.words, (high + step) * each.words) for each in arrays]
        return spans

    shader = Shader([each.binding for each in inputs], [each.binding for each in outputs], _THREADS, body, declarations)
    # With its sizes as parameters even under `compile`, one shader serves all the passes.
    launch = context.launch(shader, -(-count // _THREADS), params, reach, work=count * _PIECE**2)
    items = -(-height * after.row // 4) * 4  # Whole quads, also of the results that are two words wide.
    allocators = [context.memory.allocator(items * size, each.dtype) for each, size in outputs]

    def run(arrays: Sequence[GpuArray]) -> tuple[GpuArray, ...]:
        launch(*arrays, *(fresh := tuple(allocate() for allocate in allocators)))
        return fresh

    return run


def _ranking() -> str:
    """Each element's place is the number of others that come before it. Those past the end come last."""
    lines = [
        f"let item{at} = vec3(get_item(source + min({at}u, available - 1u)).xy, run * {_FIRST_RUN}u + {at}u);"
        f" let key{at} = select(vec2(~0u), key(item{at}), {at}u < available); var place{at} = {at}u;"
        for at in range(_FIRST_RUN)
    ]
    lines += [
        f"{{ let swap = u32(precedes(key{later}, key{earlier})); place{earlier} += swap; place{later} -= swap; }}"
        for earlier, later in combinations(range(_FIRST_RUN), 2)
    ]
    lines += [f"if place{at} < wanted {{ put_item(destination + place{at}, item{at}); }}" for at in range(_FIRST_RUN)]
    return "\n    ".join(lines)


# A binary search finds how many of the items before the thread's piece come from the left run.
_MERGE = f"""
    let start = thread % params.pieces * {_PIECE}u;
    if start >= wanted {{ return; }}
    let middle = min(params.kept, available);
    var left = start - min(start, available - middle);
    var high = min(start, middle);
    while left < high {{
        let guess = (left + high) / 2u;
        let is_beyond = precedes(key(get_item(source + middle + start - 1u - guess)), key(get_item(source + guess)));
        high = select(high, guess, is_beyond);
        left = select(guess + 1u, left, is_beyond);
    }}
    var right = middle + start - left;
    var a = get_item(source + min(left, available - 1u));
    var b = get_item(source + min(right, available - 1u));
    for (var at = start; at < min(start + {_PIECE}u, wanted); at++) {{
        let is_right = (left >= middle) | ((right < available) & precedes(key(b), key(a)));
        put_item(destination + at, select(a, b, is_right));
        left += u32(!is_right);
        right += u32(is_right);
        let next = get_item(source + min(select(left, right, is_right), available - 1u));
        a = select(next, a, is_right);
        b = select(b, next, is_right);
    }}"""


def _order(dtype: DataType, descending: bool) -> str:
    """`key` gives two words that rise, as one unsigned number, in the order wanted."""
    width = WIDTHS[dtype]
    rising = {"i": "bits ^ vec2(0x80000000u, 0u)", "b": "min(bits, vec2(1u))"}.get(KINDS[dtype], "bits")
    steps = ""
    if KINDS[dtype] == "f":
        infinity = int(np.array(np.inf, NUMPY_TYPES[dtype]).view(f"u{width}")) << 64 - 8 * width >> 32
        steps = f"""let size = bits & vec2(0x7fffffffu, ~0u);
    let is_negative = (bits.x != size.x) & ((size.x | size.y) != 0u);
    let is_nan = (size.x | u32(size.y != 0u)) > {infinity}u;"""
        rising = "select(select(size | vec2(0x80000000u, 0u), ~bits, is_negative), vec2(~0u), is_nan)"
    return f"""
fn key(item: vec3<u32>) -> vec2<u32> {{
    let bits = vec2(item.x << {max(32 - 8 * width, 0)}u, item.y);
    {steps}
    return {"~" * descending}({rising});
}}
fn precedes(a: vec2<u32>, b: vec2<u32>) -> bool {{
    return {"(a.x < b.x) | ((a.x == b.x) & (a.y < b.y))" if width == 8 else "a.x < b.x"};
}}"""


def _access(inputs: Sequence[_Array], outputs: Sequence[_Array]) -> str:
    value = "values(i * 2u + 1u), values(i * 2u)" if inputs[0].words == 2 else "values(i), 0u"
    stores = []
    for (name, *_), words in outputs:
        parts = (["item.z", "0u"] if name == "out_positions" else ["item.y", "item.x"][-words:])[:words]
        stores += [f"{name}(i * {words}u + {at}u, {part});" for at, part in enumerate(parts)]
    return f"""
fn get_item(i: u32) -> vec3<u32> {{
    return vec3({value}, {"positions(i)" if len(inputs) > 1 else "0u"});
}}
fn put_item(i: u32, item: vec3<u32>) {{
    {" ".join(stores)}
}}"""
