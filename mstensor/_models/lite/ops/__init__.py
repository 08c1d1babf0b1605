"""How each op of the `.ms` schema is said in ONNX, with a module for each family."""

from mstensor._models.lite.ops import (  # noqa: F401  Each registers its rules.
    activations,
    arithmetic,
    convolution,
    creation,
    detection,
    indexing,
    normalization,
    products,
    recurrent,
    reductions,
    resizing,
    shapes,
    slicing,
)
from mstensor._models.lite.ops.rules import RULES

__all__ = ["RULES"]
