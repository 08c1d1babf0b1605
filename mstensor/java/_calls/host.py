"""Calls that concern the engine as a whole."""

import itertools
import os

from mstensor._backends.devices import resolve_device, set_default_device
from mstensor._base.dtypes import Array
from mstensor._base.errors import CancelledError
from mstensor.java import _holds, _mailbox

# Far above any number that Python's own count of handles can reach.
_HANDLES_OF_A_LOADER = 1 << 44
_first_handles = itertools.count(_HANDLES_OF_A_LOADER, _HANDLES_OF_A_LOADER)


def choose_device(name: str | None) -> None:
    """Open a device that the user asked for now, so that a missing one is thrown and not taken for bad input."""
    if name:
        set_default_device(name)
    elif os.environ.get("MSTENSOR_DEVICE"):
        resolve_device(None)


def device_name(device: str | None) -> str:
    """What `device()` gives in Java. None is the default device."""
    return str(resolve_device(device))


def reserve_handles() -> int:
    """The first of the numbers that a class loader may give to the tensors that it keeps itself, or to its calls."""
    return next(_first_handles)


def release(keys: Array) -> None:
    """End one hold on each object."""
    for key in keys.tolist():
        _holds.release(key)


def interrupt(ticket: int) -> bool:
    """Cancel a call, and say whether it was under way."""
    if token := _mailbox.interruptible.get(ticket):
        token.cancel(CancelledError("the call was cancelled, because its thread was interrupted"))
    return token is not None
