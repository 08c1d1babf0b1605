"""Makes an ONNX graph a function of our ops. Importing this package imports `onnx`."""

from mstensor._models.importer.parsing import missing_ops
from mstensor._models.importer.program import Program

__all__ = ["Program", "missing_ops"]
