"""Lite's training graphs, which hold their own backward pass and optimiser. Importing this package imports `onnx`."""

from mstensor._models.lite.training.exporting import exported, micro_weights
from mstensor._models.lite.training.file import TrainingFile, read
from mstensor._models.lite.training.passes import Pass, Passes

__all__ = ["Pass", "Passes", "TrainingFile", "exported", "micro_weights", "read"]
