"""Real models as ONNX files, each exported once from its weights on the Hugging Face hub, and inputs for them.

`python -m benchmarks.pretrained [NAME ...]` makes the files. They lie in `MSTENSOR_PRETRAINED`, or else under `build`.
"""

import os
import shutil
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import peers
from mstensor._base.dtypes import Array
from mstensor._io.saving import replacing

FOLDER = Path(os.environ.get("MSTENSOR_PRETRAINED") or Path(__file__).resolve().parent.parent / "build" / "pretrained")
GPT_LAYERS, GPT_HEADS, GPT_HEAD_WIDTH = 6, 12, 64
_CACHE = [f"{layer}.{part}" for layer in range(GPT_LAYERS) for part in ("key", "value")]
_TEXT_AXES = {0: "batch", 1: "sequence"}
_PICTURE_AXES = {0: "batch", 2: "height", 3: "width"}

Inputs = dict[str, Array]


class Pretrained(NamedTuple):
    export: Callable[[Path], object]
    inputs: Callable[[], Inputs]


def file(name: str) -> Path:
    """The model's ONNX file, exported if need be."""
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        with replacing(path) as draft, warnings.catch_warnings(action="ignore"):
            MODELS[name].export(draft)
    return path


def tokens(length: int, names: Sequence[str] = ("input_ids", "attention_mask", "token_type_ids")) -> Inputs:
    """One sentence for a BERT."""
    ids = np.random.default_rng(length).integers(1000, 20000, (1, length))
    return dict(zip(names, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=False))


def next_tokens(new: int, past: int) -> Inputs:
    """distilgpt2's inputs for `new` tokens, with `past` others in its cache."""
    shape = 1, GPT_HEADS, past, GPT_HEAD_WIDTH
    return {
        **tokens(new, ["input_ids"]),
        "attention_mask": np.ones((1, past + new), np.int64),
        "position_ids": np.arange(past, past + new)[None],
        **{f"past_key_values.{each}": _normal(*shape) for each in _CACHE},
    }


def _normal(*shape: int) -> Array:
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def _traced(
    path: Path,
    network: Any,
    forward: Callable[..., Any],
    inputs: Inputs,
    outputs: Sequence[str],
    axes: Mapping[str, Mapping[int, str]],
) -> None:
    """Export `forward`, which calls `network`."""
    torch = peers.require("torch")
    wrapper = type("Exported", (torch.nn.Module,), {"forward": lambda _, *tensors: forward(*tensors)})()
    wrapper.network = network
    example = tuple(map(torch.from_numpy, inputs.values()))
    names = {"input_names": list(inputs), "output_names": list(outputs), "dynamic_axes": axes}
    with torch.no_grad():
        torch.onnx.export(wrapper.eval(), example, str(path), **names, dynamo=False, opset_version=17)


def _transformer(kind: str, name: str) -> Any:
    return getattr(peers.require("transformers"), kind).from_pretrained(name, attn_implementation="eager")


def _from_hub(name: str, path: Path) -> None:
    shutil.copyfile(peers.require("huggingface_hub").hf_hub_download("Xenova/all-MiniLM-L6-v2", name), path)


def _quantized(path: Path) -> None:
    """As Optimum makes one: int8 weights, and activations that are quantised at each run."""
    peers.require("onnxruntime.quantization").quantize_dynamic(file("minilm"), path)


def _distilbert(path: Path) -> None:
    network = _transformer("AutoModel", "distilbert/distilbert-base-uncased")
    inputs = MODELS["distilbert"].inputs()
    axes = dict.fromkeys([*inputs, "last_hidden_state"], _TEXT_AXES)
    _traced(path, network, lambda ids, mask: network(ids, mask)[0], inputs, ["last_hidden_state"], axes)


def _distilgpt2(path: Path) -> None:
    """With the ports that Optimum gives a decoder."""
    network = _transformer("AutoModelForCausalLM", "distilbert/distilgpt2")

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> list[Any]:
        cache = peers.require("transformers").DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = network(ids, past_key_values=cache, attention_mask=mask, position_ids=positions).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    axes = {
        **dict.fromkeys(["input_ids", "position_ids", "logits"], _TEXT_AXES),
        "attention_mask": {0: "batch", 1: "total"},
        **{f"past_key_values.{each}": {0: "batch", 2: "past"} for each in _CACHE},
        **{f"present.{each}": {0: "batch", 2: "total"} for each in _CACHE},
    }
    _traced(path, network, forward, next_tokens(3, 5), ["logits", *(f"present.{each}" for each in _CACHE)], axes)


def _classifier(network: Any, path: Path) -> None:
    _traced(path, network, network, _image(), ["logits"], {"image": {0: "batch"}, "logits": {0: "batch"}})


def _resnet18(path: Path) -> None:
    _classifier(peers.require("timm").create_model("resnet18.a1_in1k", pretrained=True), path)


def _mobilenetv2(path: Path) -> None:
    """Random weights. Its batch norms are set from random pictures, so that values keep their size to the end."""
    torch = peers.require("torch")
    torch.manual_seed(0)
    network = peers.require("timm").create_model("mobilenetv2_100", bn_momentum=1.0)
    with torch.no_grad():
        network.train()(torch.randn(2, 3, 224, 224))
    _classifier(network, path)


def _dinov2(path: Path) -> None:
    network = _transformer("AutoModel", "facebook/dinov2-small")
    axes = {"pixel_values": {0: "batch"}, "last_hidden_state": {0: "batch"}}
    _traced(path, network, lambda x: network(x)[0], MODELS["dinov2"].inputs(), ["last_hidden_state"], axes)


def _detr(path: Path) -> None:
    network = _transformer("DetrForObjectDetection", "facebook/detr-resnet-50")
    axes = {"pixel_values": _PICTURE_AXES, "logits": {0: "batch"}, "pred_boxes": {0: "batch"}}
    _traced(path, network, lambda x: network(x)[:2], MODELS["detr"].inputs(), ["logits", "pred_boxes"], axes)


def _whisper_encoder(path: Path) -> None:
    network = _transformer("WhisperModel", "openai/whisper-tiny").encoder
    axes = {"input_features": {0: "batch"}, "last_hidden_state": {0: "batch"}}
    _traced(path, network, lambda x: network(x)[0], MODELS["whisper_encoder"].inputs(), ["last_hidden_state"], axes)


def _whisper_decoder(path: Path) -> None:
    network = _transformer("WhisperForConditionalGeneration", "openai/whisper-tiny")

    def forward(ids: Any, states: Any) -> Any:
        mask = ids.new_ones(ids.shape)  # Without one, it looks for packed sequences by an op that cannot be exported.
        return network.proj_out(network.model.decoder(ids, mask, states, use_cache=False)[0])

    axes = {"input_ids": _TEXT_AXES, "encoder_hidden_states": {0: "batch"}, "logits": _TEXT_AXES}
    _traced(path, network, forward, MODELS["whisper_decoder"].inputs(), ["logits"], axes)


def _image() -> Inputs:
    return {"image": _normal(1, 3, 224, 224)}


MODELS: dict[str, Pretrained] = {
    "minilm": Pretrained(lambda path: _from_hub("onnx/model.onnx", path), lambda: tokens(128)),
    "resnet18": Pretrained(_resnet18, _image),
    "distilgpt2": Pretrained(_distilgpt2, lambda: next_tokens(1, 32)),
    "minilm_int8": Pretrained(_quantized, lambda: tokens(128)),
    "mobilenetv2": Pretrained(_mobilenetv2, _image),
    "distilbert": Pretrained(_distilbert, lambda: tokens(128, ["input_ids", "attention_mask"])),
    "dinov2": Pretrained(_dinov2, lambda: {"pixel_values": _normal(1, 3, 224, 224)}),
    "detr": Pretrained(_detr, lambda: {"pixel_values": _normal(1, 3, 480, 640)}),
    "whisper_encoder": Pretrained(_whisper_encoder, lambda: {"input_features": _normal(1, 80, 3000)}),
    "whisper_decoder": Pretrained(
        _whisper_decoder, lambda: {**tokens(8, ["input_ids"]), "encoder_hidden_states": _normal(1, 1500, 384)}
    ),
}

if __name__ == "__main__":
    for each in sys.argv[1:] or MODELS:
        print(file(each), flush=True)
