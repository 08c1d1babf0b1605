"""The rules, in a file for each family of ops. Importing a file enters its rules."""

from mstensor._models.importer.ops import (  # noqa: F401
    activations,
    arithmetic,
    control_flow,
    convolution,
    creation,
    indexing,
    normalization,
    pooling,
    products,
    quantization,
    reductions,
    selecting,
    sequences,
    shapes,
    windows,
)
