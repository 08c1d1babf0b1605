"""The `Tensor` class: a mutable handle on an immutable value."""
