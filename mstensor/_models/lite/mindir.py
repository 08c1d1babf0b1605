"""Reads a `.mindir` file."""

from mstensor._base.errors import InvalidValueError
from mstensor._models.lite.external import ExternalFiles
from mstensor._models.lite.graph import Graph


def read(data: bytes, files: ExternalFiles) -> Graph:
    raise InvalidValueError("expected a .ms or ONNX file, got MindIR")
