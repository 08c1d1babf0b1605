"""Attention, a block of queries at a time, so that its memory is linear in the length.

Each block takes a product for its scores, their softmax, and a product with the values. The products skip the chunks of
keys that none of the block's queries may see. For a mask those are found on the adapter, so a cache that is filled
only in part costs only as much as that part, with no new plan as it grows.
"""

from collections.abc import Iterator, Sequence
from math import inf, prod
from typing import Any, Literal

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.kernels import matmul, movement, shares
from mstensor._backends.gpu.kernels.allocating import allocating
from mstensor._backends.gpu.kernels.matmul import Skipping
from mstensor._backends.gpu.kernels.strides import Walk, along
from mstensor._backends.gpu.kernels.tilings import CHUNK
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.dtypes import bool_, float32, uint32
from mstensor._base.shapes import Shape, with_dim
from mstensor._ir.op import Primitive
from mstensor._ir.spec import Spec, spec_of
from mstensor._ir.task import Call, Kernel, Loop, Read, Step, Write
from mstensor._ir.window import Window, folded, repeated, whole
from mstensor._ops.blocked_attention import gradient_windows
from mstensor._ops.matmul import MATMUL, WEIGH
from mstensor._ops.movement import ASSEMBLE
from mstensor._ops.table import ELEMENTWISE

# A block has about as many scores as the first number. It may reach the second for the sake of whole tiles.
_SCORES_AT_ONCE, _MOST_SCORES = 1 << 22, 1 << 27
_MOST_ROWS = 4096
_CAUSAL_BLOCKS = 8  # With as many, an eighth of the work is for keys that a query may not see.
_WORTH_FLAGS = 4 * CHUNK  # Keys.


class _Block:
    """The kernels for the queries from `top` on. `flags` is as in `Skipping`."""

    def __init__(
        self, context: Context, call: Call, mask: Read | None, top: int, rows: int, flags: Window | None
    ) -> None:
        (*self._stack, queries, _), self._keys = call.reads[0].window.shape, call.reads[1].window.shape[-2]
        self._context, self._call, self._mask, self._flags = context, call, mask, flags
        self._top, self._rows = top, rows
        # An inexact launch may get a shader that knows its offsets, which would be one for each block.
        self._exact = call.exact or rows < queries
        self._reach = -(-(top + rows) // CHUNK) * CHUNK if call.params.is_causal else self._keys
        self.scores = spec_of((*self._stack, rows, self._keys), float32, context)
        self.weighing = WEIGH if call.params.is_causal or mask is not None else MATMUL

    def rows_of(self, read: Read) -> Read:
        return Read(read.spec, self.rows_in(read.window))

    def rows_in(self, window: Window) -> Window:
        shape, strides, offset = window
        return Window(with_dim(shape, len(shape) - 2, self._rows), strides, offset + self._top * strides[-2])

    def product(
        self, op: Primitive, a: Read, b: Read, keys: Literal["rows", "columns", "depth"], epilogue: Loop | None = None
    ) -> Kernel:
        """Takes the operands, the flags if there are any, and the epilogue's arguments. `keys` names their axis."""
        result = spec_of((*a.window.shape[:-1], b.window.shape[-1]), float32, self._context)
        skipping = Skipping(keys, self._reach, self._flags) if self._flags or self._reach < self._keys else None
        return matmul.prepare(self._context, Call(op, None, (a, b), result, epilogue, self._exact), skipping)

    def scoring(self) -> Kernel:
        """Takes the queries, the keys, the flags if there are any, and the mask if there is one."""
        shape, number = self.scores.shape, spec_of((), float32, self._context, is_scalar=True)
        reads, numbers = [_whole(self.scores), Read(number, repeated((), shape))], [self._call.params.scale]
        program = [_step("multiply", 0, 1)]
        if self._mask is not None:
            reads += [reads[1], self.rows_of(self._mask)]
            numbers.append(-inf)
            if self._mask.spec.dtype is bool_:
                program.append(_step("where", 3, 4, 2))
            else:
                program += [_step("add", 4, 3), Step(ELEMENTWISE["equal"], bool_, (3, 2)), _step("where", 6, 2, 5)]
        query, key = self._call.reads[:2]
        epilogue = self._loop(self.scores, reads, program)
        kernel = self.product(MATMUL, self.rows_of(query), _turned(key), "columns", epilogue)
        scalars, operands = [np.array(each, np.float32) for each in numbers], 2 + (self._flags is not None)
        return lambda *data: kernel(*data[:operands], *scalars, *data[operands:])

    def sharing(self, slope_scale: float | None = None) -> Kernel:
        diagonal = self._top if self._call.params.is_causal else self._keys
        return shares.prepare(self._context, self.scores, diagonal, self._reach, slope_scale, self._exact)

    def accumulating(self, by_query: Read) -> Kernel:
        """Sums `by_query` for each key, by weights of the scores' shape. Later blocks add the total of the earlier."""
        total = spec_of((*self._stack, self._keys, by_query.window.shape[-1]), float32, self._context)
        epilogue = self._loop(total, [_whole(total)] * 2, [_step("add", 0, 1)]) if self._top else None
        return self.product(MATMUL, _turned(_whole(self.scores)), self.rows_of(by_query), "rows", epilogue)

    def _loop(self, result: Spec, reads: list[Read], program: list[Step]) -> Loop:
        writes = (Write(result, len(reads) + len(program) - 1),)
        return Loop(result.shape, (), tuple(reads), tuple(program), writes, self._exact)


def forward(context: Context, call: Call) -> Kernel:
    find_flags, blocks = _blocks(context, call, call.reads[3:])
    kernels = [
        (each.scoring(), each.sharing(), each.product(each.weighing, _whole(each.scores), call.reads[2], "depth"))
        for each in blocks
    ]
    join = _joining(context, call, [each.rows_in(whole(call.result.shape)) for each in blocks])

    def run(query: Any, key: Any, value: Any, *mask: Any) -> Any:
        flags = find_flags(*mask)
        return join(*[weigh(share(score(query, key, *flags, *mask)), value, *flags) for score, share, weigh in kernels])

    return run


def backward(context: Context, call: Call) -> Kernel:
    queries, keys, values, _, gradient = call.reads[:5]
    find_flags, blocks = _blocks(context, call, call.reads[5:])
    kernels = [
        (
            each.scoring(),
            each.product(MATMUL, each.rows_of(gradient), _turned(values), "columns"),
            each.sharing(call.params.scale),
            each.product(each.weighing, _whole(each.scores), keys, "depth"),
            each.accumulating(queries),
            each.accumulating(gradient),
        )
        for each in blocks
    ]
    of_queries, *others = gradient_windows([each.window.shape for each in (queries, keys, values)])
    join = _joining(context, call, [*(each.rows_in(of_queries) for each in blocks), *others])

    def run(query: Any, key: Any, value: Any, _: Any, g: Any, *mask: Any) -> Any:
        flags, for_queries = find_flags(*mask), []
        for_keys: list[Any] = []
        for_values: list[Any] = []
        for score, pull, share, to_queries, to_keys, to_values in kernels:
            weights, slopes = share(score(query, key, *flags, *mask), pull(g, value, *flags))
            for_queries.append(to_queries(slopes, key, *flags))
            for_keys = [to_keys(slopes, query, *flags, *for_keys)]
            for_values = [to_values(weights, g, *flags, *for_values)]
            del weights, slopes  # The next block takes their memory.
        return join(*for_queries, *for_keys, *for_values)

    return run


def _blocks(context: Context, call: Call, masks: Sequence[Read]) -> tuple[Kernel, list[_Block]]:
    """A kernel from the mask, if any, to a list that has its flags if they are worth finding; and the blocks."""
    if call.result.dtype is not float32:
        raise BeyondAdapterError
    (*stack, queries, _), keys = call.reads[0].window.shape, call.reads[1].window.shape[-2]
    per_row, mask = prod(stack) * keys, masks[0] if masks else None
    # A card gains from one block for all the queries, whose kernels know their sizes and whose result needs no join.
    is_small = context.traits.cooperative and queries * per_row <= 4 * _SCORES_AT_ONCE
    scores = 4 * _SCORES_AT_ONCE if is_small else _SCORES_AT_ONCE
    wanted = min(scores // per_row, queries // _CAUSAL_BLOCKS if call.params.is_causal else _MOST_ROWS, _MOST_ROWS)
    rows = min(queries if wanted >= queries else max(wanted // CHUNK, 1) * CHUNK, max(_MOST_SCORES // per_row, 1))
    tops = range(0, queries, rows)

    def blocks(flags: Iterator[Window | None]) -> list[_Block]:
        return [_Block(context, call, mask, top, min(rows, queries - top), next(flags)) for top in tops]

    if mask is None or keys < _WORTH_FLAGS:
        return lambda *_: [], blocks(None for _ in tops)
    # What the mask repeats has one set of flags.
    shape, strides, offset = mask.window
    once = Window(folded(shape, [axis for axis, stride in enumerate(strides[:-1]) if not stride]), strides, offset)
    table = *once.shape[:-2], -(-once.shape[-2] // rows), -(-keys // CHUNK)
    find, seen = _flagging(context, Read(mask.spec, once), rows, table), repeated(table, (*stack, len(tops), table[-1]))
    starts = (Window(tuple(stack), seen.strides[:-2], at * seen.strides[-2]) for at in range(len(tops)))
    return lambda data: [find(data)], blocks(starts)


def _flagging(context: Context, mask: Read, rows: int, table: Shape) -> Kernel:
    """Finds for each matrix of a mask, each block of its rows and each chunk of keys whether any is seen."""
    shape, strides, offset = mask.window
    params = {"rows": rows, "queries": shape[-2], "keys": shape[-1], "blocks": table[-2], "chunks": table[-1]}
    params |= {"offset": offset, "down": strides[-2], "across": strides[-1]}
    stack = Walk("stack", {"mask": along(mask.window, range(len(shape) - 2))}, params)
    is_seen = "element != 0u" if mask.spec.dtype is bool_ else "!(isinf_f32(element) & is_negative_f32(element))"
    body = f"""
    let key = group % params.chunks * {CHUNK}u + lane;
    let top = group / params.chunks % params.blocks * params.rows;
    {stack.start("group / params.chunks / params.blocks")}
    let start = params.offset + {stack.position("mask")} + key * params.across;
    if lane == 0u {{ atomicStore(&found, 0u); }}
    workgroupBarrier();
    for (var row = top; row < select(0u, min(top + params.rows, params.queries), key < params.keys); row++) {{
        let element = mask(start + row * params.down);
        if {is_seen} {{ atomicStore(&found, 1u); break; }}
    }}
    workgroupBarrier();
    if lane == 0u {{ flags(group, atomicLoad(&found)); }}"""
    found = "var<workgroup> found: atomic<u32>;"
    shader = Shader([Binding("mask", mask.spec.dtype)], [Binding("flags", uint32)], CHUNK, body, found)
    return allocating(context, context.launch(shader, prod(table), params, work=prod(shape)), prod(table), uint32)


def _joining(context: Context, call: Call, windows: list[Window]) -> Kernel:
    if len(windows) == 1:
        return lambda only: only
    reads = tuple(_whole(spec_of(each.shape, float32, context)) for each in windows)
    return movement.assemble(context, Call(ASSEMBLE, tuple(windows), reads, call.result, None, exact=True))


def _step(name: str, *args: int) -> Step:
    return Step(ELEMENTWISE[name], float32, args)


def _whole(spec: Spec) -> Read:
    return Read(spec, whole(spec.shape))


def _turned(read: Read) -> Read:
    axes = range(len(read.window.shape))
    return Read(read.spec, along(read.window, [*axes[:-2], -1, -2])._replace(offset=read.window.offset))
