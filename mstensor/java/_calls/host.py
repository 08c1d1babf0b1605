"""Calls that concern the engine as a whole."""

import os

from mstensor._backends.devices import resolve_device, set_default_device
from mstensor._base.dtypes import Array
from mstensor.java import _holds


def choose_device(name: str | None) -> None:
    """Open a device that the user asked for now, so that a missing one is thrown and not taken for bad input."""
    if name:
        set_default_device(name)
    elif os.environ.get("MSTENSOR_DEVICE"):
        resolve_device(None)


def default_device() -> str:
    """The device of the tensors that Java creates."""
    return str(resolve_device(None))


def release(keys: Array) -> None:
    """End one hold on each object."""
    for key in keys.tolist():
        _holds.release(key)
