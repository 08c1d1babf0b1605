"""The rules, in a file for each family of ops. Importing a file enters its rules."""

from mstensor._models.importer.ops import activations, arithmetic, creation, products, reductions, shapes

__all__ = ["activations", "arithmetic", "creation", "products", "reductions", "shapes"]
