"""The one version number of the Python package and the jar."""

__version__ = "0.1.0"
