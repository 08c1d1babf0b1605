"""Scores a detector's output on its adapter. The host gets one score a box, and then only the boxes that passed."""

from functools import cache

import numpy as np

from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.expressions import scalar_words
from mstensor._backends.gpu.launcher import BeyondAdapterError, Span
from mstensor._backends.gpu.shader import Binding, Kernel
from mstensor._base.data_type import DataType
from mstensor._base.dtypes import Array, float32, uint32
from mstensor._base.stats import counters
from mstensor._ir.node import Node, leaf
from mstensor.vision._heads import Candidates, Head, best_first, host_candidates

_THREADS = 64
# Mesa 22 ends a thread's loops after 65,535 turns.
_MOST_CLASSES = 60_000
_PARAMS = ("count", "boxes", "classes", "confidence")

_V5_SCORE = """
    if thread >= params.count { return; }
    let start = start_of(thread);
    var score = field(start, 4u);
    if score > bitcast<f32>(params.confidence) { score *= best_class(start).x; }
    out(thread, score);"""
_V8_SCORE = "if thread < params.count { out(thread, best_class(start_of(thread)).x); }"
_DESCRIBE = """
    if thread >= params.count { return; }
    let start = start_of(chosen(thread));
    for (var nth = 0u; nth < 4u; nth++) { out(thread * 5u + nth, field(start, nth)); }
    out(thread * 5u + 4u, best_class(start).y);"""


def gpu_candidates(gpu: Gpu, output: Node, head: Head, confidence: float) -> list[Candidates]:
    """Each image's candidates."""
    try:
        if head.classes > _MOST_CLASSES:
            raise BeyondAdapterError
        return _candidates(gpu, output, head, confidence)
    except BeyondAdapterError:
        counters.host_fallbacks += 1
        return [host_candidates(image, head, confidence) for image in gpu.host(output)]


def _candidates(gpu: Gpu, output: Node, head: Head, confidence: float) -> list[Candidates]:
    images = output.shape[0]
    image_size = output.size // images
    score, describe = _kernels(head.is_v5, output.dtype)

    def run(kernel: Kernel, boxes: Array | range, width: int) -> Array:
        """`width` floats for each of `boxes`, which count through the batch in the order of its images."""
        count = len(boxes)
        listed = [] if isinstance(boxes, range) else [gpu.upload(boxes.astype(np.uint32))]
        result = leaf(gpu.empty((count, width), float32), (count, width), float32, gpu)

        def reach(first: int, stop: int) -> list[Span]:
            low, high = first * _THREADS, min(stop * _THREADS, count)
            read = int(boxes[low]) // head.boxes * image_size, (int(boxes[high - 1]) // head.boxes + 1) * image_size
            return [read, *[(low, high)] * len(listed), (low * width, high * width)]

        params = [count, head.boxes, head.classes, *scalar_words(confidence, float32)]
        gpu.launcher.launch(kernel, -(-count // _THREADS), [output.data, *listed, result.data], params, reach)
        return gpu.host(result)

    scores = run(score, range(images * head.boxes), 1).reshape(-1)
    starts = range(0, scores.size, head.boxes)
    chosen = [start + best_first(scores[start : start + head.boxes], confidence) for start in starts]
    every = np.concatenate(chosen)
    records = run(describe, every, 5) if every.size else np.empty((0, 5), np.float32)
    parts = np.split(records.T, np.cumsum([each.size for each in chosen[:-1]], dtype=int), axis=1)
    return [
        Candidates(part[:4].copy(), scores[each], part[4].astype(np.intp))
        for each, part in zip(chosen, parts, strict=True)
    ]


@cache
def _kernels(is_v5: bool, dtype: DataType) -> tuple[Kernel, Kernel]:
    first_class = 5 if is_v5 else 4
    start = (
        "box * (params.classes + 5u)" if is_v5 else "box + box / params.boxes * params.boxes * (params.classes + 3u)"
    )
    declarations = f"""
fn start_of(box: u32) -> u32 {{ return {start}; }}
fn field(start: u32, nth: u32) -> f32 {{ return x(start + nth * {"1u" if is_v5 else "params.boxes"}); }}

// The highest class score and its class. A NaN among them gives the score 0, which never passes.
fn best_class(start: u32) -> vec2<f32> {{
    var best = vec2(0.0);
    var has_nan = false;
    for (var nth = 0u; nth < params.classes; nth++) {{
        let score = field(start, {first_class}u + nth);
        has_nan |= isnan_f32(score);
        best = select(best, vec2(score, f32(nth)), score > best.x);
    }}
    return select(best, vec2(0.0), has_nan);
}}"""
    score = _V5_SCORE if is_v5 else _V8_SCORE
    x, out = Binding("x", dtype), Binding("out", float32)
    return (
        Kernel([x], out, _PARAMS, _THREADS, score, declarations),
        Kernel([x, Binding("chosen", uint32)], out, _PARAMS, _THREADS, _DESCRIBE, declarations),
    )
