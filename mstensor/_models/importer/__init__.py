"""Makes an ONNX graph a function of our ops."""

from mstensor._models.importer.model import ImportedModel
from mstensor._models.importer.parsing import missing_ops

__all__ = ["ImportedModel", "missing_ops"]
