"""Run Java inside this Python, and pass tensors both ways with no copy."""

from mstensor.java._interop import from_java, start, to_java

__all__ = ["from_java", "start", "to_java"]
