"""MindSpore Lite's training API, on our engine."""

from mstensor._models.lite_training.graph import Graph
from mstensor._models.lite_training.model import TrainingModel

__all__ = ["Graph", "TrainingModel"]
