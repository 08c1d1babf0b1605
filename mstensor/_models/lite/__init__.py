"""Translates MindSpore Lite's `.ms` and `.mindir` files to ONNX. It imports nothing of the engine."""

from mstensor._models.lite.entry import read_training, translate, with_weights
from mstensor._models.lite.formats import HEAD_BYTES, is_lite, is_ms
from mstensor._models.lite.records import LitePort, Translation

__all__ = ["HEAD_BYTES", "LitePort", "Translation", "is_lite", "is_ms", "read_training", "translate", "with_weights"]
