"""The rows for preprocessing and decoding."""

from functools import partial
from typing import Any

import numpy as np

import mstensor as mst
from benchmarks import peers
from benchmarks.measuring import Contest, Row
from mstensor._base.dtypes import Array

_RECIPE = "OpenCV and NumPy"


def preprocessing(device: str, target: float) -> list[Row]:
    """On `gpu`, our time includes the upload."""
    return [
        Row("Preprocess 1700×1080", _RECIPE, target, partial(_preprocess, device, nv12=False)),
        Row("Preprocess 1080p NV12", _RECIPE, target, partial(_preprocess, device, nv12=True)),
    ]


def head_output(boxes: int = 25200) -> Array:
    """A v5 output like a detector's for a busy street: 30 objects, each found by 10 boxes, among faint ones."""
    random = np.random.default_rng(0)
    table = random.random((boxes, 85), np.float32) * 0.05
    table[:, :4] = random.uniform(20, 600, (boxes, 4))
    for rows in random.choice(boxes, (30, 10), replace=False):
        table[rows, :4] = random.normal(random.uniform([60, 60, 40, 40], [580, 580, 120, 120]), 3, (10, 4))
        table[rows, 4] = random.uniform(0.3, 0.95, 10)
        table[rows, 5 + random.integers(80)] = random.uniform(0.7, 1, 10)
    return table


def _preprocess(device: str, nv12: bool) -> Contest:
    cv2 = peers.require("cv2")
    pixels = np.random.default_rng(0).integers(0, 256, (1620, 1920) if nv12 else (1080, 1700, 3), np.uint8)
    image = mst.vision.Nv12Frame(pixels, 1920, 1080) if nv12 else pixels

    def ours() -> mst.Tensor:
        tensor, _ = mst.vision.preprocess(image, device=device)
        tensor.device.synchronize()
        return tensor

    def check(our: mst.Tensor, their: Array) -> None:
        np.testing.assert_allclose(our.numpy(), their, atol=(2 if nv12 else 1.5) / 255)

    return Contest(
        ours, lambda: peers.letterbox(cv2.cvtColor(pixels, cv2.COLOR_YUV2RGB_NV12) if nv12 else pixels), check
    )


def _imagenet() -> Contest:
    pillow = peers.require("PIL.Image")
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    mean, std = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
    recipe: dict[str, Any] = {"fit": "crop", "crop_ratio": 0.875, "interpolation": "bicubic", "antialias": True}

    def ours() -> mst.Tensor:
        return mst.vision.preprocess(frame, 224, device="cpu", mean=mean.tolist(), std=std.tolist(), **recipe)[0]

    def theirs() -> Array:
        cropped = pillow.fromarray(frame).resize((455, 256), pillow.Resampling.BICUBIC).crop((116, 16, 340, 240))
        return np.ascontiguousarray(((np.asarray(cropped, np.float32) / 255 - mean) / std).transpose(2, 0, 1)[None])

    def check(our: mst.Tensor, their: Array) -> None:
        np.testing.assert_allclose(our.numpy(), their, atol=2 / 255 / std.min())

    return Contest(ours, theirs, check)


def _decode() -> Contest:
    peers.require("cv2")
    table = head_output()
    tensor = mst.tensor(table[None], device="cpu")

    def check(our: Any, their: Any) -> None:
        np.testing.assert_allclose([(each.score, each.class_id) for each in our[0]], their, 1e-6)

    return Contest(lambda: mst.vision.decode(tensor), lambda: peers.detections(table), check)


IMAGENET = Row("ImageNet's recipe on 1080p", "Pillow and NumPy", 0.7, _imagenet)
DECODING = Row("Decode `[1,25200,85]`", _RECIPE, 0.7, _decode)
