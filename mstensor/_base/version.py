"""The one version number of the Python package and the jar."""

__version__ = "0.2.0"
