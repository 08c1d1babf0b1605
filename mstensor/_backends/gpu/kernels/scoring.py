"""Reads a large table of scores where it lies, so that the host gets one number a record, and then only a few records.

A table has the shape (images, records, fields), or with `in_columns` (images, fields, records). Records are numbered
through the whole batch.
"""

from functools import cache

import numpy as np

from mstensor._backends.gpu.context import Context
from mstensor._backends.gpu.launch import Span
from mstensor._backends.gpu.shader import BeyondAdapterError, Binding, Shader
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, uint32
from mstensor._ir.node import Node, leaf

_THREADS = 64
# Mesa 22 ends a thread's loops after 65,535 turns.
_MOST_FIELDS = 65_000

_PEAKS = "if thread < params.count { out(thread, fold(start_of(thread)).x); }"
_FOLDED = """
    if thread >= params.count { return; }
    let start = start_of(chosen(thread));
    let span = params.stop - params.first;
    let kept = params.fields - span;
    let at = thread * (kept + 3u);
    for (var nth = 0u; nth < kept; nth++) { out(at + nth, field(start, select(nth + span, nth, nth < params.first))); }
    let folded = fold(start);
    out(at + kept, folded.x);
    out(at + kept + 1u, folded.y);
    out(at + kept + 2u, folded.z);"""


def peaks(gpu: Context, table: Node, in_columns: bool, span: range) -> Array:
    """For every record, the highest of the fields in `span`, or NaN if one of them is."""
    every = range(table.size // table.shape[1 if in_columns else 2])
    return _run(gpu, _kernels(in_columns, table.dtype)[0], table, in_columns, span, every, 1).reshape(-1)


def folded(gpu: Context, table: Node, in_columns: bool, span: range, records: Array) -> Array:
    """A row for each of `records`, which ascend: its other fields, then the peak, its place and the low of `span`."""
    width = table.shape[1 if in_columns else 2] - len(span) + 3
    return _run(gpu, _kernels(in_columns, table.dtype)[1], table, in_columns, span, records, width)


def _run(
    gpu: Context, kernel: Shader, table: Node, in_columns: bool, span: range, chosen: Array | range, width: int
) -> Array:
    records, fields = table.shape[:0:-1] if in_columns else table.shape[1:]
    if fields > _MOST_FIELDS:
        raise BeyondAdapterError
    count, image_size = len(chosen), records * fields
    listed = [] if isinstance(chosen, range) else [gpu.upload(chosen.astype(np.uint32))]
    result = leaf(gpu.empty((count, width), float32), (count, width), float32, gpu)

    def reach(first: int, stop: int) -> list[Span]:
        low, high = first * _THREADS, min(stop * _THREADS, count)
        read = int(chosen[low]) // records * image_size, (int(chosen[high - 1]) // records + 1) * image_size
        return [read, *[(low, high)] * len(listed), (low * width, high * width)]

    params = {"count": count, "records": records, "fields": fields, "first": span.start, "stop": span.stop}
    gpu.launch(kernel, -(-count // _THREADS), params, reach)(table.data, *listed, result.data)
    return gpu.host(result)


@cache
def _kernels(in_columns: bool, dtype: DataType) -> tuple[Shader, Shader]:
    in_earlier_images = "record / params.records * params.records"
    start = f"record + {in_earlier_images} * (params.fields - 1u)" if in_columns else "record * params.fields"
    declarations = f"""
fn start_of(record: u32) -> u32 {{ return {start}; }}
fn field(start: u32, nth: u32) -> f32 {{ return x(start + nth * {"params.records" if in_columns else "1u"}); }}

fn fold(start: u32) -> vec3<f32> {{
    var peak = vec2(-3e38, 0.0);
    var lowest = 3e38;
    var has_nan = false;
    for (var nth = params.first; nth < params.stop; nth++) {{
        let value = field(start, nth);
        let is_nan = isnan_f32(value);
        has_nan |= is_nan;
        peak = select(peak, vec2(value, f32(nth - params.first)), !is_nan && value > peak.x);
        lowest = select(lowest, value, !is_nan && value < lowest);
    }}
    return vec3(bitcast<f32>(select(bitcast<u32>(peak.x), 0x7fc00000u | params.zero, has_nan)), peak.y, lowest);
}}"""
    x, out = Binding("x", dtype), Binding("out", float32)
    return (
        Shader([x], [out], _THREADS, _PEAKS, declarations),
        Shader([x, Binding("chosen", uint32)], [out], _THREADS, _FOLDED, declarations),
    )
