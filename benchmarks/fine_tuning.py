"""Fine-tuning steps of real model files with AdamW, beside torch eager and from Java.

`python -m benchmarks.fine_tuning SIDE MODEL` takes a step for each line that it reads, and prints the loss. Memory is
measured on such a process, through Linux's /proc.
"""

import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers, pretrained
from benchmarks.measuring import Contest, MissingPeerError, Result, Row
from mstensor._base.dtypes import Array
from mstensor.java._interop import jar

_ROOT = Path(__file__).resolve().parent.parent
_WORKS = {"minilm": "MiniLM, batch 8 of 64 tokens", "resnet18": "ResNet-18, batch 8"}
_RATE, _RATE_DECAY = 1e-6, 0.999
_TORCH = "torch eager"

Step = Callable[[], float]


def rows() -> Iterator[Row]:
    for (name, work), target in zip(_WORKS.items(), (0.7, 1.1), strict=True):
        yield Row(f"A fine-tuning step of {work}", _TORCH, target, partial(_against_torch, name, "cpu"))
    for name, work in _WORKS.items():
        yield Row(f"A step of {work}, from Java", "from Python", 1.05, partial(_from_java, name))
    yield Row("An AdamW update of 10M parameters", "torch's fused AdamW", 1.1, _update)


def hardware() -> Iterator[Row]:
    for name, work in _WORKS.items():
        yield Row(f"A fine-tuning step of {work}", "torch CUDA, eager", 1.2, partial(_against_torch, name, "gpu"))


def memory() -> Iterator[Result]:
    """Peaks count the weights, the state and the steps, but not the libraries themselves."""
    for name, work in _WORKS.items():
        yield Result(f"Steps of {work}, peak memory", _TORCH, 1.3, _peak("ours", name), _peak("torch", name))
    for side, language in ("ours", "Python"), ("java", "Java"):
        process, peaks = _Process(side, "lenet"), []
        for count in 200, 1800:
            for _ in range(count):
                process.step()
            peaks.append(process.status("VmHWM"))
        yield Result(f"2,000 steps of LeNet from {language}, peak memory", "200 steps", 1.05, peaks[1], peaks[0])


def _file(name: str) -> Path:
    return _ROOT / "tests/models/lite/samples/lenet/model.ms" if name == "lenet" else pretrained.file(name)


def _batch(name: str) -> dict[str, Array]:
    """The model's inputs and then the labels. For MiniLM, each feature of the first token counts as a class."""
    random = np.random.default_rng(0)
    inputs: dict[str, Array]
    if name == "minilm":
        ids = random.integers(1000, 20000, (8, 64))
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    else:
        ((port, (fixed, *shape)),) = mst.Model(_file(name), providers="mstensor").input_shapes.items()
        inputs = {port: random.standard_normal((fixed or 8, *shape), np.float32)}  # type: ignore[arg-type]
    return inputs | {"labels": random.integers(0, 10, len(next(iter(inputs.values()))))}


def _logits(output: Any) -> Any:
    return output[:, 0] if output.ndim == 3 else output


def _ours(name: str, batch: dict[str, Array], device: str = "cpu") -> Step:
    model = mst.Model(_file(name), device=device, providers="mstensor")
    optimizer = mst.optim.AdamW(model.parameters(), _RATE)

    @mst.compile
    def train(*tensors: mst.Tensor) -> mst.Tensor:
        return optimizer.minimize(lambda: mst.nn.cross_entropy(_logits(model.predict(tensors[:-1])[0]), tensors[-1]))

    def step() -> float:
        optimizer.lr *= _RATE_DECAY
        loss = train(*(mst.tensor(each, device=device) for each in batch.values()))
        loss.device.synchronize()
        return float(loss)

    return step


def _torch_library() -> Any:
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    return peers.require("torch")


def _torch_maker(name: str) -> Callable[[], Any]:
    """Imports what the network needs."""
    if name == "minilm":
        kind = peers.require("transformers").BertModel
        return lambda: kind.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False).eval()
    timm, fusion = peers.require("timm"), peers.require("torch.fx.experimental.optimization")
    # The file has its batch norms folded into the convolutions, so torch is spared them too.
    return lambda: fusion.fuse(timm.create_model("resnet18.a1_in1k", pretrained=True).eval())


def _torch(name: str, batch: dict[str, Array], device: str = "cpu") -> Step:
    torch = _torch_library()
    if device == "cuda" and not torch.cuda.is_available():
        raise MissingPeerError("torch with CUDA")
    torch.backends.cudnn.allow_tf32 = False
    network = _torch_maker(name)().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), _RATE)

    def step() -> float:
        optimizer.param_groups[0]["lr"] *= _RATE_DECAY
        *inputs, labels = (torch.from_numpy(each).to(device) for each in batch.values())
        output = network(*inputs)
        loss = torch.nn.functional.cross_entropy(_logits(output[0] if name == "minilm" else output), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def _contest(ours: Step, theirs: Step) -> Contest:
    """The two sides take unequal numbers of steps while they are timed, so their losses are compared by the step."""
    losses: tuple[list[float], list[float]] = [], []

    def check(*_: object) -> None:
        count = min(map(len, losses))
        np.testing.assert_allclose(losses[0][:count], losses[1][:count], 5e-3)
        assert count < 2 or losses[0][count - 1] < losses[0][0], "the loss does not fall"

    return Contest(lambda: losses[0].append(ours()), lambda: losses[1].append(theirs()), check)


def _against_torch(name: str, device: str) -> Contest:
    theirs = _torch(name, _batch(name), "cpu" if device == "cpu" else "cuda")
    return _contest(_ours(name, _batch(name), device), theirs)


def _from_java(name: str) -> Contest:
    return _contest(_Process("java", name).step, _Process("ours", name).step)


def _update() -> Contest:
    torch = _torch_library()
    start, gradient = np.random.default_rng(0).standard_normal((2, 10, 1000, 1000), np.float32)
    weights, gradients = ([mst.tensor(each, device="cpu") for each in arrays] for arrays in (start, gradient))
    parameters = [torch.tensor(each) for each in start]
    for parameter, each in zip(parameters, gradient, strict=True):
        parameter.grad = torch.tensor(each)
    ours, theirs = mst.optim.AdamW(weights), torch.optim.AdamW(parameters, fused=True)

    def check(*_: object) -> None:
        while ahead := int(ours.state["0.step"]) - int(theirs.state[parameters[0]]["step"]):
            theirs.step() if ahead > 0 else ours.step(gradients)
        np.testing.assert_allclose(weights[-1].numpy(), parameters[-1].numpy(), atol=1e-4)

    return Contest(partial(ours.step, gradients), theirs.step, check)


class _Process:
    """One side in a process of its own, which ends with this object."""

    def __init__(self, side: str, name: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "batch.npz")
            mst.save_weights(path, {key: mst.tensor(each, device="cpu") for key, each in _batch(name).items()})
            command: list[Any] = [sys.executable, "-m", "benchmarks.fine_tuning", side, name]
            if side == "java":
                # A heap of fixed size, or its growth would hide any of ours.
                options = "-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-Dmstensor.device=cpu"
                command = ["java", *options, "-cp", jar(), _ROOT / "benchmarks/java/bench/FineTuning.java", _file(name)]
            self._process = subprocess.Popen(
                [*command, path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=_ROOT,
                env=os.environ | {"MSTENSOR_PYTHON": sys.executable},
            )
            weakref.finalize(self, self._process.communicate)
            self.libraries = int(self._answer())

    def step(self) -> float:
        print(file=self._process.stdin, flush=True)
        return self._answer()

    def status(self, field: str) -> int:
        return _status(self._process.pid, field)

    def _answer(self) -> float:
        assert self._process.stdout is not None
        return float(self._process.stdout.readline())


def _status(pid: int, field: str) -> int:
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def _peak(side: str, name: str) -> int:
    process = _Process(side, name)
    for _ in range(5):
        process.step()
    return process.status("VmHWM") - process.libraries


def _serve(side: str, name: str, path: str) -> None:
    """First it prints the bytes that the libraries take."""
    if side == "torch":
        _torch_library()
        _torch_maker(name)
    else:
        for library in "onnx", "llvmlite.binding", "mstensor._models.model":
            peers.require(library)
    libraries = _status(os.getpid(), "VmRSS")
    step = (_torch if side == "torch" else _ours)(name, dict(np.load(path)))
    print(libraries, flush=True)
    for _ in sys.stdin:
        print(step(), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
