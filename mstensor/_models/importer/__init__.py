"""Makes an ONNX graph a function of our ops."""

from mstensor._models.importer.model import ImportedModel

__all__ = ["ImportedModel"]
