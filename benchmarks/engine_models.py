"""Real models on our engine, beside ONNX Runtime on the same file."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import pretrained
from benchmarks.measuring import Contest, MissingPeerError, Result, Row, measure
from mstensor._base.dtypes import Array
from mstensor._base.threads import THREADS
from mstensor._models.providers import CPU, CUDA, WEBGPU, onnx_runtime

# Each model's name in the tables, and its target on `cpu`.
_MODELS = {
    "minilm": ("MiniLM, 128 tokens", 1.0),
    "distilbert": ("DistilBERT, 128 tokens", 1.0),
    "distilgpt2": ("distilgpt2, one token at a length that it has met", 1.0),
    "resnet18": ("ResNet-18", 1.15),
    "dinov2": ("DINOv2", 1.15),
    "detr": ("DETR", 1.15),
    "whisper_encoder": ("Whisper-tiny's encoder", 1.15),
    "mobilenetv2": ("MobileNetV2", 1.4),
    "minilm_int8": ("MiniLM in int8, 128 tokens", 2.0),
}
_PEERS = {CPU: "ONNX Runtime", CUDA: "ONNX Runtime's CUDA provider", WEBGPU: "ONNX Runtime's WebGPU provider"}
_MEMORY, _NEW_LENGTH = "distilgpt2, 16 tokens, peak memory", "MiniLM at a length that it has not met"
_GROWING = "distilgpt2, each token at a length that it has not met"
_ALLOWED_STALL = 0.07
# A process that decodes with the cache. It imports only the side that it measures.
_DECODING = """
import re, sys, numpy as np
side, path, threads = sys.argv[1:]
if side == "ours":
    import mstensor as mst
    run = mst.Model(path, device="cpu", providers="mstensor").predict
else:
    import onnxruntime
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(path, options)
    run = lambda inputs: session.run(None, inputs)
names = [f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value")]
token, cache = 464, [np.zeros((1, 12, 0, 64), np.float32)] * 12
for at in range(16):
    inputs = {"input_ids": np.array([[token]]), "position_ids": np.array([[at]]), **dict(zip(names, cache))}
    logits, *cache = run({**inputs, "attention_mask": np.ones((1, at + 1), np.int64)})
    print(token := int(np.asarray(logits).argmax()))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def results(pattern: str, has_hardware: bool) -> Iterator[Result]:
    """Those whose work matches `pattern`. A card's rows are in `hardware`."""
    rows = [
        Row(f"{work}, on `cpu`", _PEERS[CPU], target, partial(_contest, name, CPU))
        for name, (work, target) in _MODELS.items()
    ]
    for name in () if has_hardware else ("minilm", "resnet18"):
        work = f"{_MODELS[name][0]}, on the software adapter"
        rows.append(Row(work, _PEERS[WEBGPU], 0.3, partial(_contest, name, WEBGPU)))
    yield from (measure(row) for row in rows if re.search(pattern, row.work))
    others = {_GROWING: _growing, _MEMORY: _memory, _NEW_LENGTH: _new_length}
    yield from (make() for work, make in others.items() if re.search(pattern, work))


def hardware() -> list[Row]:
    """From arrays on the host to arrays on the host."""
    return [
        Row(work, _PEERS[provider], target, partial(_contest, name, provider))
        for name, (work, _) in _MODELS.items()
        for provider, target in ((CUDA, 1.5), (WEBGPU, 0.7))
    ]


def assert_alike(name: str, ours: Sequence[Any], theirs: Sequence[Array]) -> None:
    """Within 1e-3 of the largest value. With int8 activations, one rounding that falls otherwise is a whole step."""
    for found, expected in zip(ours, theirs, strict=True):
        found = found.numpy() if isinstance(found, mst.Tensor) else found  # noqa: PLW2901
        tolerance = (0.1 if name.endswith("int8") else 1e-3) * abs(expected).max()
        np.testing.assert_allclose(found, expected, 0, tolerance, strict=True)


def session(name: str, provider: str = CPU) -> Any:
    """ONNX Runtime's own session on one of the models."""
    path = pretrained.file(name)
    if provider != CPU:
        try:
            runtime: Any = mst.Model(path, device="cpu", providers=provider)._live().runtime
        except mst.MSTensorError:
            raise MissingPeerError(f"{provider}, or a driver that it accepts") from None
        return runtime.session
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = THREADS
    # Threads that spin on after a run would take a core from the other side.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnx_runtime().InferenceSession(path, options, [CPU])


def _ours(name: str, device: str) -> mst.Model:
    return mst.Model(pretrained.file(name), device=device, providers="mstensor")


def _contest(name: str, provider: str) -> Contest:
    inputs = pretrained.MODELS[name].inputs()
    theirs, check = partial(session(name, provider).run, None, inputs), partial(assert_alike, name)
    if provider == CPU:
        tensors = {port: mst.tensor(each, device="cpu") for port, each in inputs.items()}
        return Contest(partial(_ours(name, "cpu").predict, tensors), theirs, check)
    model = _ours(name, "gpu")
    return Contest(lambda: [each.numpy() for each in model.predict(inputs)], theirs, check)


def _growing() -> Result:
    """A first text, in which the cache grows with each token. It is the mean, so that a rare long stall counts."""
    model, peer = _ours("distilgpt2", "cpu"), session("distilgpt2")
    sides: Sequence[Callable[[Any], Any]] = model.predict, partial(peer.run, None)
    feeds: list[dict[str, Any]] = [pretrained.next_tokens(8, 0) for _ in sides]
    cache = [name for name in feeds[0] if name.startswith("past_key_values")]
    times: list[list[float]] = [[], []]
    for at in range(8, 8 + 66):
        outputs = []
        for run, feed, own in zip(sides, feeds, times, strict=True):
            start = time.perf_counter()
            outputs.append(run(feed))
            own.append(time.perf_counter() - start)
        assert_alike("distilgpt2", *outputs)
        token = outputs[1][0][:, -1:].argmax(-1)
        step = {"input_ids": token, "position_ids": np.array([[at]]), "attention_mask": np.ones((1, at + 1), np.int64)}
        feeds = [step | dict(zip(cache, each[1:], strict=True)) for each in outputs]
    # The prompt and the first token belong to opening the model.
    ours, theirs = (statistics.mean(each[2:]) for each in times)
    return Result(_GROWING, _PEERS[CPU], _MODELS["distilgpt2"][1], ours, theirs)


def _memory() -> Result:
    (*our_tokens, ours), (*their_tokens, theirs) = (
        subprocess.check_output(
            [sys.executable, "-c", _DECODING, side, pretrained.file("distilgpt2"), str(THREADS)]
        ).split()
        for side in ("ours", "theirs")
    )
    np.testing.assert_equal(our_tokens, their_tokens)
    return Result(_MEMORY, _PEERS[CPU], 1.2, 1024 * int(ours), 1024 * int(theirs))


def _new_length() -> Result:
    """The mean over lengths in a random order, so that a rare long stall counts."""
    model, peer = _ours("minilm", "cpu"), session("minilm")
    first: list[float] = []
    again: list[float] = []
    for length in np.random.default_rng(0).permutation(range(5, 160))[:24].tolist():
        inputs = pretrained.tokens(length)
        for times in (first, again):
            start = time.perf_counter()
            outputs = model.predict(inputs)
            times.append(time.perf_counter() - start)
        assert_alike("minilm", outputs, peer.run(None, inputs))
    # The first length belongs to opening the model.
    ours, theirs = statistics.mean(first[1:]), statistics.mean(again[1:]) + _ALLOWED_STALL
    return Result(_NEW_LENGTH, "a length that it has, and 70 ms", 1, ours, theirs)
