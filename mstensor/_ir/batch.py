"""Consecutive kernels of a plan that their device runs as one, with no Python between them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel


class Share(NamedTuple):
    """What a kernel takes of a batch. Only kernels of one `kind` share a batch, whose parts add up to 1 at most."""

    kind: Hashable
    part: float


class Member(NamedTuple):
    """A kernel of a batch. Its results take the next free slots."""

    kernel: Kernel
    inputs: Sequence[int]
    results: Sequence[Spec]


class Batch(NamedTuple):
    """As a kernel, it takes the data of its first `given` slots, and gives that of the slots in `kept`."""

    given: int
    members: Sequence[Member]
    kept: Sequence[int]
    one_by_one: Kernel  # Does the same through Python.
