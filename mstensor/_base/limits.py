"""The memory in use on each kind of device, and the limits that a deployment may set."""

import re
from collections.abc import Callable

from mstensor._base.errors import OutOfMemoryError, SettingError
from mstensor._base.settings import setting, source_of

HOST, GPU = "memory.limit", "gpu.memory.limit"
NONE = 1 << 62
_UNITS = "", "k", "m", "g", "t"


class MemoryCounter:
    """The bytes of the live tensors on one kind of device."""

    __slots__ = ("limit", "nbytes")

    def __init__(self) -> None:
        self.nbytes = 0
        self.limit = NONE

    def collect(self) -> bool:
        """Free forgotten tensors, and tell whether that brought it within its limit."""
        collect()
        return self.nbytes <= self.limit

    def refusal(self, added: int) -> OutOfMemoryError:
        """The error for the tensor that has just taken it past its limit."""
        return refusal(HOST, self.limit, self.nbytes - added, added)


# A gpu device counts its own buffers against its limit.
on_cpu, on_gpu = MemoryCounter(), MemoryCounter()
# Each frees the tensors that another language has forgotten.
collectors: list[Callable[[], object]] = []


def collect() -> None:
    """Free forgotten tensors, as the last step before a refusal."""
    for each in collectors:
        each()


def read_host_limit() -> None:
    """Apply the setting as it stands."""
    on_cpu.limit = limit_of(HOST)


def limit_of(name: str) -> int:
    """A setting's bytes, or `NONE`. Its units are binary, as those of `-Xmx`."""
    text = setting(name)
    if not text:
        return NONE
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", text.lower())
    nbytes = int(float(found[1]) * 1024 ** _UNITS.index(found[2] or "")) if found else 0
    if not nbytes:
        raise SettingError(f"{source_of(name)}: expected a size such as 512m or 2g, got {text!r}")
    return min(nbytes, NONE)


def refusal(name: str, limit: int, used: int, wanted: int) -> OutOfMemoryError:
    """The error for an allocation past a limit."""
    return OutOfMemoryError(
        f"expected to stay within the {limit} bytes of {source_of(name)}, got a request for {wanted} with {used} in "
        "use: free some tensors, or raise the limit"
    )


read_host_limit()
