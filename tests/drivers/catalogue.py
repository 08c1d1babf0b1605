"""Writes into a folder the WGSL of every kind of kernel in its hardware form, and prints the lines that made them.

Nothing is dispatched, so large shapes cost no time.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import mstensor as mst
from benchmarks import works
from mstensor import nn, vision
from mstensor._backends.gpu import pipelines
from mstensor._backends.gpu.device import Gpu
from mstensor._backends.gpu.shader import Shader
from mstensor._cli.cases import cases

shaders, makers, now = {}, set(), ["start"]
assemble, make = pipelines.assemble, Shader.__new__


def recording_text(*args):
    shaders.setdefault(text := assemble(*args), now[0])
    return text


def recording_maker(*args, **kwargs):
    caller = sys._getframe(1)
    makers.add(f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}")
    return make(*args, **kwargs)


def codes(x, dtype):
    return x.astype(dtype).astype("int32")


def large_work():
    """The forms that only large shapes get."""
    for work in works.LARGE:
        yield work.function.__name__, partial(work.function, mst), work.shapes
    for size in 2048, 1024:
        yield "matmul", mst.matmul, [(size, size)] * 2
        yield (
            "linear",
            lambda x, w, b: nn.gelu(x @ mst.permute_dims(w, (1, 0)) + b),
            [(size, 101), (size, 101), (size,)],
        )
    yield "bytes", lambda x, w: codes(x, "uint8") @ codes(w, "int8"), [(2048, 1024), (1024, 2048)]
    yield "conv2d", lambda x, w: mst.relu(nn.conv2d(x, w, padding=1)), [(8, 64, 56, 56), (64, 64, 3, 3)]
    yield "depthwise", partial(nn.conv2d, groups=64), [(8, 64, 56, 56), (64, 1, 3, 3)]


def pictures(gpu):
    frame = np.zeros((30, 40, 3), np.uint8)
    for options in {}, {"dtype": "uint8", "layout": "NHWC", "size": 33}, {"interpolation": "bicubic"}:
        vision.preprocess(frame, device=gpu, **options)
    vision.decode(mst.zeros((1, 100, 85), device=gpu), head="v5")


if __name__ == "__main__":
    pipelines.assemble, Shader.__new__ = recording_text, recording_maker
    gpu = Gpu(cooperative=True, mappable=False, rounds_correctly=False, dynamic_offsets=True)
    gpu.flushes, gpu.queue.dispatch = True, lambda *_: None
    for now[0], function, arrays, *_ in cases(seed=0):
        mst.graph_mode()(function)(*[mst.tensor(each, device=gpu) for each in arrays]).evaluate()
    for now[0], function, shapes in large_work():
        inputs = [mst.empty(shape, device=gpu) for shape in shapes]
        mst.graph_mode()(function)(*inputs).evaluate()
        mst.compile(function)(*inputs)
    now[0] = "vision"
    pictures(gpu)
    for number, (text, op) in enumerate(shaders.items()):
        Path(sys.argv[1], f"{number}-{op.replace(' ', '_')}.wgsl").write_text(text, encoding="utf-8")
    print(json.dumps(sorted(makers)))
