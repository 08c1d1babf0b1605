"""How each op of the `.ms` schema is said in ONNX, with a module for each family."""

from mstensor._models.lite.ops import (  # noqa: F401  Each registers its rules.
    activations,
    arithmetic,
    convolution,
    creation,
    detection,
    gradients,
    indexing,
    losses,
    normalization,
    optimizers,
    products,
    recurrent,
    reductions,
    resizing,
    shapes,
    slicing,
)
from mstensor._models.lite.ops.rules import RULES, TRAINING_RULES

__all__ = ["RULES", "TRAINING_RULES"]
