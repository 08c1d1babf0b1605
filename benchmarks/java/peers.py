"""The Python side of the Java benchmarks."""

import json
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import jpype
import numpy as np

import mstensor as mst
from mstensor._base.dtypes import Array
from mstensor._models import lite
from mstensor.java._holds import Opaque


def offer_empty_call() -> None:
    """Give Java a JPype proxy that does nothing."""
    jpype.JClass("bench.EagerOp").emptyCall = jpype.JProxy("java.lang.Runnable", {"run": lambda: None})


def add_and_free(left: mst.Tensor, right: mst.Tensor, times: int) -> None:
    """What Java's `left.add(right).free()` does. Dropping the result is Python's cheapest way to free it."""
    for _ in range(times):
        left + right


def numpy_round_trip(count: int) -> Opaque:
    """A function that copies `count` floats twice with NumPy, for Java to hold."""
    source, middle, target = (np.full(count, value, np.float32) for value in (1, 2, 3))

    def copy_twice() -> None:
        np.copyto(middle, source)
        np.copyto(target, middle)

    return Opaque(copy_twice)


def is_on_gpu(tensor: mst.Tensor) -> bool:
    """Whether the value lies in a device buffer."""
    return bool(tensor.buffer.size >= tensor.nbytes)


def as_onnx(path: str) -> Array:
    """The bytes of a `.ms` file's translation."""
    return np.frombuffer(lite.translate(Path(path).read_bytes()).onnx, np.uint8)


def numpy_search(index: mst.Tensor, query: Array, count: int) -> Opaque:
    """A function that gives the rows with the largest products, best first, for Java to hold."""
    rows = np.array(index.numpy())

    def search() -> Array:
        scores = rows @ query
        best = np.argpartition(scores, -count)[-count:]
        return best[np.argsort(-scores[best])]

    return Opaque(search)


@cache
def search_files(folder: str) -> list[str]:
    """The paths of 200 lines to search, of the model, of each line's token ids, and of the tokenizer."""
    from huggingface_hub import hf_hub_download

    model = "Xenova/all-MiniLM-L6-v2"
    parts = (
        ["The baker", "A tired engineer", "My neighbour's daughter", "Every pilot", "The old gardener"],
        ["forgot", "repaired", "photographed", "wrote a long report about"],
        ["the bridge", "a broken clock", "the morning train", "three violins", "our kitchen window"],
        ["yesterday.", "before the storm reached the coast."],
    )
    lines = list(map(" ".join, product(*parts)))
    vocabulary = hf_hub_download(model, "tokenizer.json")
    tokenizer = mst.Tokenizer(vocabulary)
    rows = ["\t".join([line, *map(str, tokenizer.encode(line)["input_ids"].numpy()[0])]) for line in lines]
    text, tokens = Path(folder, "lines.txt"), Path(folder, "tokens.tsv")
    text.parent.mkdir(parents=True, exist_ok=True)
    text.write_text("\n".join(lines), "utf-8")
    tokens.write_text("\n".join(rows), "utf-8")
    return [str(text), hf_hub_download(model, "onnx/model.onnx"), str(tokens), vocabulary]


def bare_tokenizer(path: str) -> Callable[[str], list[int]]:
    """A text's ids from the `tokenizers` library alone."""
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_str(json.dumps(json.loads(Path(path).read_bytes()) | {"padding": None}))
    tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
    return lambda text: tokenizer.encode(text).ids


@cache
def generation_files() -> list[str]:
    """The paths of distilgpt2 and of its tokenizer. The export runs apart, so that torch stays out of the JVM."""
    from huggingface_hub import hf_hub_download

    export = [sys.executable, "-m", "benchmarks.pretrained", "distilgpt2"]
    model = subprocess.check_output(export, cwd=Path(__file__).parents[2], text=True).splitlines()[-1]
    return [model, hf_hub_download("distilbert/distilgpt2", "tokenizer.json")]
