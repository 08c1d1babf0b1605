"""What is compared on each kind of device."""

import compileall
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import engine_models, fine_tuning, peers, vision, workloads, works
from benchmarks.measuring import Contest, Row
from benchmarks.workloads import Work, add, agree, chain, operands, product, total

MEGA = 1 << 20
_CHAIN = "Ten elementwise ops on 16M floats, graph mode"
_JIT = "tinygrad's JIT"
_READ_BACK = "The same, with the read-back"


def cpu() -> list[Row]:
    return [
        Row(_CHAIN, "NumPy", 0.4, partial(_against_numpy, chain, [16 * MEGA], "cpu")),
        Row(_READ_BACK, "NumPy", 0.5, partial(_against_numpy, chain, [16 * MEGA], "cpu", read=True)),
        Row("Eager add of 16M floats", "NumPy", 1.05, partial(_against_numpy, add, [16 * MEGA], "cpu")),
        Row("Eager sum of 16M floats", "NumPy", 1.05, partial(_against_numpy, total, [16 * MEGA], "cpu")),
        Row("Eager 2048³ matmul", "NumPy", 1.05, partial(_against_numpy, product, [2048, 2048], "cpu")),
        Row("1,000 single-row assignments into 100 MB", "one NumPy copy of it", 3, _assignments),
        *vision.preprocessing("cpu", 0.9),
        vision.IMAGENET,
        vision.DECODING,
        Row("`import mstensor`", "`import numpy`", 1.5, _imports),
    ]


def software() -> list[Row]:
    return [
        Row(_CHAIN, "NumPy", 0.6, partial(_against_numpy, chain, [16 * MEGA], "gpu")),
        Row(_READ_BACK, "NumPy", 0.8, partial(_against_numpy, chain, [16 * MEGA], "gpu", read=True)),
        Row("The same ten ops, graph mode", "our eager mode", 0.17, _against_eager),
        Row("Add of 16M floats", _JIT, 0.5, partial(_against, peers.tinygrad, add, [16 * MEGA])),
        Row("The ten ops, fused", _JIT, 0.5, partial(_against, peers.tinygrad, chain, [16 * MEGA])),
        Row("Sum of 16M floats", _JIT, 0.5, partial(_against, peers.tinygrad, total, [16 * MEGA])),
        Row("1024³ matmul", _JIT, 0.5, partial(_against, peers.tinygrad, product, [1024, 1024])),
        Row("100 small eager ops, then one read", "100 raw wgpu submits", 0.6, _small_ops),
        Row("64 MiB into the device's buffer and back", "two NumPy copies", 2, _round_trip),
    ]


def compiled_software() -> list[Row]:
    """The target is for their geometric mean."""
    return [Row(f"{work.name}, compiled", _JIT, 1, partial(_compiled, peers.tinygrad, work)) for work in works.LARGE]


def hardware() -> list[Row]:
    cuda = "torch CUDA, eager"
    return [
        Row("Add of 256M floats", cuda, 1.25, partial(_against_torch, add, [256 * MEGA])),
        Row("Sum of 256M floats", cuda, 1.25, partial(_against_torch, total, [256 * MEGA])),
        Row("Ten elementwise ops on 256M floats, graph mode", cuda, 0.25, partial(_against_torch, chain, [256 * MEGA])),
        Row("4096³ matmul", cuda, 2, partial(_against_torch, product, [4096, 4096])),
        *(Row(f"{work.name}, compiled", cuda, 0.5, partial(_compiled, peers.torch, work)) for work in works.LARGE),
        *vision.preprocessing("gpu", 0.3),
        *fine_tuning.hardware(),
        *engine_models.hardware(),
    ]


def _against_numpy(work: Work, shape: list[int], device: str, read: bool = False) -> Contest:
    a, b = operands(*shape)
    run = workloads.ours(work, [a, b], device, graph=work is chain)
    return Contest((lambda: run().numpy()) if read else run, lambda: work(np, a, b), agree)


def _assignments() -> Contest:
    array, new = np.ones((25_000, 1000), np.float32), operands(1000)[0]
    x, row = mst.tensor(array, device="cpu"), mst.tensor(new, device="cpu")
    places = np.random.default_rng(0).choice(len(array), 1000, replace=False).tolist()
    array[places] = new

    def assign() -> mst.Tensor:
        for place in places:
            x[place] = row
        return x

    return Contest(assign, array.copy, lambda ours, theirs: np.testing.assert_array_equal(ours.numpy(), theirs))


def _against(peer: Callable[..., Any], work: Work, shape: list[int]) -> Contest:
    arrays = operands(*shape)
    theirs, expected = peer(work, arrays), work(np, *arrays)
    return Contest(workloads.ours(work, arrays, "gpu", graph=work is chain), theirs, partial(agree, expected))


def _against_torch(work: Work, shape: list[int]) -> Contest:
    ours, theirs, check = _against(peers.torch, work, shape)
    return Contest(ours, theirs, lambda our, their: check(our, their.cpu()))


def _compiled(peer: Callable[..., Any], work: works.Work) -> Contest:
    theirs, expected = peer(work.function, work.arrays()), work.expected()
    tensors = [mst.tensor(each, device="gpu") for each in work.arrays()]
    compiled = mst.compile(partial(work.function, mst))

    def ours() -> Any:
        result = compiled(*tensors)
        result.device.synchronize()
        return result

    def check(our: Any, their: Any) -> None:
        works.check(expected, our, their.cpu() if peer is peers.torch else their)

    return Contest(ours, theirs, check)


def _against_eager() -> Contest:
    return _against(lambda work, arrays: workloads.ours(work, arrays, "gpu"), chain, [16 * MEGA])


def _small_ops() -> Contest:
    zeros = mst.zeros(16, device="gpu")

    def ours() -> Any:
        x = zeros
        for _ in range(100):
            x = x + 1
        return x.numpy()

    return Contest(ours, peers.raw_submits(100), partial(agree, np.full(16, 100)))


def _round_trip() -> Contest:
    source, middle = operands(16 * MEGA)
    ours_out, theirs_out, tensor = np.zeros_like(source), np.zeros_like(source), mst.empty(source.shape, device="gpu")

    def ours() -> Any:
        tensor.set_data(source)
        return tensor.numpy(out=ours_out)

    def theirs() -> Any:
        np.copyto(middle, source)
        np.copyto(theirs_out, middle)
        return theirs_out

    return Contest(ours, theirs, partial(agree, source))


def _imports() -> Contest:
    def importing(name: str) -> Callable[[], Any]:
        return partial(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True)

    compileall.compile_dir(Path(mst.__file__).parent, quiet=1)  # As an install does, and as NumPy's was.
    return Contest(importing("mstensor"), importing("numpy"), lambda *_: None)
