"""Translates MindSpore Lite's `.ms` and `.mindir` files to ONNX. It imports nothing of the engine."""

from mstensor._models.lite.formats import HEAD_BYTES, is_lite
from mstensor._models.lite.translation import Port, Translation, translate

__all__ = ["HEAD_BYTES", "Port", "Translation", "is_lite", "translate"]
