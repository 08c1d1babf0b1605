"""Loads the packages that an extra installs."""

import importlib
from typing import Any

from mstensor._base.errors import MissingDependencyError


def require(module: str, extra: str) -> Any:
    """The module, or an error with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingDependencyError(
            f"expected the '{extra}' extra, but {module} does not import ({error}): pip install 'mstensor[{extra}]'"
            " in Python, or depend on mstensor-runtime-full in place of mstensor-runtime"
        ) from error
