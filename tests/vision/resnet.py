"""timm's trained ResNet-18 as an ONNX model, built from its weights, and photographs for it to see."""

import json
from importlib.metadata import distribution
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from vision.shapes import Graph

_REPOSITORY = "timm/resnet18.a1_in1k"


def photograph(name):
    """One of those that scikit-image ships."""
    return Path(distribution("scikit-image").locate_file(f"skimage/data/{name}"))


def recipe():
    """The preprocessing that the weights were published with."""
    return json.loads(Path(hf_hub_download(_REPOSITORY, "config.json")).read_bytes())["pretrained_cfg"]


def weights_file():
    return hf_hub_download(_REPOSITORY, "model.safetensors")


def model():
    """From pictures of 224 by 224 to 1,000 logits."""
    weights, op = load_file(weights_file()), Graph()

    def normalised_convolution(x, convolution, norm, stride):
        kernel = weights[f"{convolution}.weight"]
        x = op("Conv", x, kernel, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)
        statistics = [weights[f"{norm}.{each}"] for each in ("weight", "bias", "running_mean", "running_var")]
        return op("BatchNormalization", x, *statistics)

    x = op("Relu", normalised_convolution("images", "conv1", "bn1", 2))
    x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{layer}.{nth}" for layer in range(1, 5) for nth in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = op("Relu", normalised_convolution(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1))
        y = normalised_convolution(y, f"{block}.conv2", f"{block}.bn2", 1)
        shortcut = normalised_convolution(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x
        x = op("Relu", op("Add", y, shortcut))
    op(
        "Gemm",
        op("Flatten", op("GlobalAveragePool", x)),
        weights["fc.weight"],
        weights["fc.bias"],
        name="logits",
        transB=1,
    )
    return op.model([("images", "float32", ["n", 3, 224, 224])], [("logits", "float32", ["n", 1000])])
