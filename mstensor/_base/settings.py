"""Settings of the process: variables such as `MSTENSOR_ADAPTER`, or Java's properties such as `mstensor.adapter`."""

import os
from collections.abc import Mapping

_properties: dict[str, str] = {}


def setting(name: str) -> str:
    """The value of `mstensor.NAME`, or else of its variable, or an empty string."""
    return (_properties.get(name) or os.environ.get(_variable(name), "")).strip()


def source_of(name: str) -> str:
    """How the user spelled a setting, for a message."""
    return f"-Dmstensor.{name}" if _properties.get(name) else _variable(name)


def overrule(properties: Mapping[str, str]) -> None:
    """Take Java's properties, by their names after `mstensor.`."""
    _properties.update(properties)


def _variable(name: str) -> str:
    return "MSTENSOR_" + name.upper().replace(".", "_")
