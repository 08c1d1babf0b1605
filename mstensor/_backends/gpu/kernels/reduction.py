"""Reductions, as a tree of passes. Each pass folds chunks of one axis, which keeps loops short and sums accurate."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from mstensor._backends.gpu import expressions, library
from mstensor._backends.gpu.expressions import wgsl_type, widened
from mstensor._backends.gpu.kernels import elementwise
from mstensor._backends.gpu.kernels.elementwise import Input
from mstensor._backends.gpu.launcher import Span
from mstensor._backends.gpu.memory import GpuArray
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import KINDS, NUMPY_TYPES, bool_, uint32
from mstensor._base.shapes import Shape, around_axis
from mstensor._ir.node import Node
from mstensor._ir.op import Elementwise, Reduction
from mstensor._ops.table import ELEMENTWISE

if TYPE_CHECKING:
    from mstensor._backends.gpu.device import Gpu

_TEAM = 256  # The threads of a workgroup that fold one chunk together, on hardware.
_SOLO_THREADS = 64
_TEAM_TURNS, _SOLO_TURNS = 16, 256
_MINIMUM = ELEMENTWISE["minimum"]


def run(gpu: Gpu, node: Node, inputs: Sequence[Node]) -> GpuArray:
    op, (x,) = node.op, inputs
    assert isinstance(op, Reduction)
    source = Input(x.data, x.dtype)
    if op.gives_index:
        view = around_axis(x.shape, node.params[0])
        best = _fold(gpu, op.combine, source, view, widened(x.dtype))
        source = _fold(gpu, _MINIMUM, source, view, uint32, best)
    else:
        shape = list(x.shape)
        for first, stop in _runs(x.shape, node.params):
            view = prod(shape[:first]), prod(shape[first:stop]), prod(shape[stop:])
            combine = ELEMENTWISE["maximum"] if node.dtype is bool_ and op.combine.name == "add" else op.combine
            source = _fold(gpu, combine, source, view, widened(node.dtype))
            shape[first:stop] = [1] * (stop - first)
    if source.dtype is node.dtype:
        data: GpuArray = source.data
        return data
    return elementwise.convert(gpu, source, node.size, node.dtype)


def _runs(shape: Shape, axes: Sequence[int]) -> list[tuple[int, int]]:
    """Ranges of adjacent axes to fold, the last first; one empty range if there are none."""
    runs: list[tuple[int, int]] = []
    for axis in axes:
        joins = runs and prod(shape[runs[-1][1] : axis]) == 1
        runs.append((runs.pop()[0] if joins else axis, axis + 1))
    return runs[::-1] or [(0, 0)]


def _fold(
    gpu: Gpu, op: Elementwise, source: Input, view: tuple[int, int, int], dtype: DataType, sought: Input | None = None
) -> Input:
    """Fold the middle of three axes. With `sought`, fold the positions at which its values stand instead."""
    while True:
        source, view = _pass(gpu, op, source, view, dtype, sought)
        if view[1] == 1:
            return source
        sought = None


def _pass(
    gpu: Gpu, op: Elementwise, source: Input, view: tuple[int, int, int], dtype: DataType, sought: Input | None
) -> tuple[Input, tuple[int, int, int]]:
    outer, length, inner = view
    quads = inner == 1 and (outer == 1 or length % 4 == 0)
    as_team = gpu.traits.cooperative and inner == 1 and length >= _TEAM
    chunk = (_TEAM * _TEAM_TURNS if as_team else _SOLO_TURNS) * (4 if quads else 1)
    chunks = -(-length // chunk)
    tasks, tasks_per_group = outer * chunks * inner, 1 if as_team else _SOLO_THREADS

    def reach(first: int, stop: int) -> list[Span]:
        own = first * tasks_per_group, min(stop * tasks_per_group, tasks)
        (row, part), (last_row, last_part) = divmod(own[0] // inner, chunks), divmod((own[1] - 1) // inner, chunks)
        read = (row * length + part * chunk) * inner, (last_row * length + min((last_part + 1) * chunk, length)) * inner
        return [read, own] if sought is None else [read, None, own]

    out = gpu.memory.allocate(tasks, dtype)
    kernel = _kernel(op, source.dtype, dtype, quads, as_team, sought is not None)
    params = [tasks, length, inner, chunk, chunks, *expressions.scalar_words(_identity(op, dtype), dtype)]
    arrays = [source.data, out] if sought is None else [source.data, sought.data, out]
    gpu.launcher.launch(kernel, -(-tasks // tasks_per_group), arrays, params, reach)
    return Input(out, dtype), (outer, chunks, inner)


def _identity(op: Elementwise, dtype: DataType) -> float:
    if op.name in ("add", "multiply"):
        return int(op.name == "multiply")
    if KINDS[dtype] == "f":
        return np.inf if op is _MINIMUM else -np.inf
    limits = np.iinfo(NUMPY_TYPES[dtype])
    return limits.max if op is _MINIMUM else limits.min


@cache
def _kernel(op: Elementwise, source: DataType, dtype: DataType, quads: bool, as_team: bool, seeks: bool) -> Kernel:
    total, element = wgsl_type(dtype), wgsl_type(source)
    term = expressions.cast("value", source, dtype)
    if seeks:
        same = expressions.apply(ELEMENTWISE["equal"], ["value", "wanted"], source, bool_)
        is_nan = expressions.apply(ELEMENTWISE["isnan"], ["value"], source, bool_)
        term = f"select(neutral(), at, ({same} | {is_nan}) != 0u)"
    declarations = f"""
fn neutral() -> {total} {{
    return {expressions.scalar("neutral", dtype)};
}}
fn combine(left: {total}, right: {total}) -> {total} {{
    return {expressions.apply(op, ["left", "right"], dtype, dtype)};
}}
fn term(value: {element}, wanted: {element}, at: u32, stop: u32) -> {total} {{
    return select(neutral(), {term}, at < stop);
}}"""
    width, team = 4 if quads else 1, _TEAM if as_team else 1
    terms = [f"term(values.{part}, wanted, at + {k}u, stop)" for k, part in enumerate("xyzw")]
    step = "total = combine(total, term(x((row * params.length + at) * params.inner + column), wanted, at, stop));"
    if quads:
        step = f"""let values = x((row * params.length + at) / 4u);
        total = combine(total, combine(combine({terms[0]}, {terms[1]}), combine({terms[2]}, {terms[3]})));"""
    declarations += f"""
fn fold(task: u32, lane: u32) -> {total} {{
    let column = task % params.inner;
    let row = task / params.inner / params.chunks;
    let start = task / params.inner % params.chunks * params.chunk;
    let stop = min(start + params.chunk, params.length);
    let wanted = {"sought(row * params.inner + column)" if seeks else f"{element}(0)"};
    var total = neutral();
    for (var at = start + lane % {team}u * {width}u; at < stop; at += {team * width}u) {{
        {step}
    }}
    return total;
}}"""
    declarations += "\n" + library.hasty_twin(declarations)
    ending = "out(task, total);"
    if as_team:
        declarations += f"\nvar<workgroup> totals: array<{total}, {_TEAM}>;"
        ending = f"""totals[lane] = total;
    for (var half = {_TEAM // 2}u; half > 0u; half /= 2u) {{
        workgroupBarrier();
        if lane < half {{ totals[lane] = combine(totals[lane], totals[lane + half]); }}
    }}
    if lane == 0u {{ out(task, totals[0]); }}"""
    body = f"""
    let task = {"group" if as_team else "thread"};
    if task >= params.tasks {{ return; }}
    var total = fold_hasty(task, lane);
    if FLUSHES & was_hasty {{ total = fold(task, lane); }}
    {ending}"""
    inputs = [Binding("x", source, quads), *([Binding("sought", widened(source))] if seeks else [])]
    params = ["tasks", "length", "inner", "chunk", "chunks", *expressions.scalar_params("neutral", dtype)]
    return Kernel(inputs, Binding("out", dtype), params, _TEAM if as_team else _SOLO_THREADS, body, declarations)


def sum_slices(gpu: Gpu, source: Input, view: tuple[int, int, int]) -> Input:
    """The sum over the middle of three axes."""
    return _fold(gpu, ELEMENTWISE["add"], source, view, source.dtype)
