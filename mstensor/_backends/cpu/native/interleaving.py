"""Runs kernels that write parts of one result as one, a stretch of each in turn, so that it stays in the cache."""

from collections.abc import Sequence
from typing import NamedTuple

from mstensor._backends.cpu.native.arrays import Elements
from mstensor._backends.cpu.native.integers import least
from mstensor._backends.cpu.native.launching import KernelCode, Launch, launcher, routine_of
from mstensor._base.dtypes import int64


class InterleavedPart(NamedTuple):
    """The arguments of `launcher`."""

    code: KernelCode
    units: int
    work: int
    grain: int


def interleaved(parts: Sequence[tuple[InterleavedPart, Sequence[int]]], stretches: int) -> Launch:
    """Each part comes with the places of its arguments. They may run in any order."""
    code = KernelCode()
    scratch = code.scratch(max(each.code.scratch_bytes for each, _ in parts))
    tables = [Elements(code, code.scratch(8 * len(places)), int64) for _, places in parts]
    for table, (_, places) in zip(tables, parts, strict=True):
        for at, place in enumerate(places):
            table.store(at, code.of_index(code.argument(place)))
    with code.loop(code.start, code.stop) as stretch:
        for table, ((own, units, _, grain), _) in zip(tables, parts, strict=True):
            grains, count = code.size(-(-units // grain)), code.size(stretches)
            start, stop = (
                least((stretch + at) * grains // count * code.size(grain), code.size(units)) for at in (0, 1)
            )
            with code.when(start < stop):
                code.give_up_if(
                    code.invoke(routine_of(own), table.address, code.table(own.sizes), start, stop, scratch)
                )
            code.routines += own.routines
    return launcher(code, stretches, sum(each.work for each, _ in parts))
