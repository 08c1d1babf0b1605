"""The rows of the table of elementwise ops, a file for each family. `_ops/table.py` explains them."""
