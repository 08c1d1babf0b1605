"""Runs a batch of native kernels in one native loop, outside Python's lock. Its inner values lie in one arena."""

from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import count, islice, repeat
from typing import Any

import numpy as np

from mstensor._backends.cpu.memory import allocator, host_empty
from mstensor._backends.cpu.native import jit
from mstensor._backends.cpu.native.launching import Native, launcher_of_jobs, work_of
from mstensor._base.dtypes import Array
from mstensor._ir.batch import Batch, Share
from mstensor._ir.spec import Spec
from mstensor._ir.task import Kernel

# In steps on one element. Between batches Python sees Ctrl-C and deadlines, and memory goes back to the pool.
_MOST_WORK = 1 << 26
_WORK_OF_A_LAUNCH = 1 << 9
_LINE = 64


def share_of(native: Native) -> Share:
    """A kernel that gives up makes its batch start again, so one that overwrites its operand must not be in that."""
    return Share(any(each is not None for each in native.donors), _work(native) / _MOST_WORK)


def _work(native: Native) -> int:
    return sum(work_of(launch) + _WORK_OF_A_LAUNCH for launch, _ in native.launches)


def prepare(batch: Batch) -> Kernel:
    natives: list[Native] = [each.kernel.native for each in batch.members]  # type: ignore[attr-defined]
    specs = dict(enumerate((spec for each in batch.members for spec in each.results), batch.given))
    owners = _owners(batch, natives)
    fresh = list(dict.fromkeys(owners[each] for each in batch.kept if owners[each] >= batch.given))
    extras = [array for each in natives for array in each.extras]

    # The loop's arguments are the batch's inputs, its fresh results, the kernels' own arrays, and the arena.
    bases = {slot: at for at, slot in enumerate([*range(batch.given), *fresh])}
    offsets, nbytes = _arena(batch, owners, {slot: spec for slot, spec in specs.items() if slot not in bases})
    places = [(bases[each], 0) if each in bases else (len(bases) + len(extras), offsets[each]) for each in owners]
    jobs, next_results, next_extras = [], iter(places[batch.given :]), zip(count(len(bases)), repeat(0))
    for member, native in zip(batch.members, natives, strict=True):
        own = [places[each] for each in member.inputs]
        own += *islice(next_results, len(member.results)), *islice(next_extras, len(native.extras))
        jobs += [(launch, own if taken is None else [own[each] for each in taken]) for launch, taken in native.launches]
    launch, one_by_one = launcher_of_jobs(_loop(), jobs, sum(map(_work, natives))), batch.one_by_one

    allocators = [allocator(specs[each]) for each in fresh]
    arena = partial(host_empty, (nbytes,), np.dtype(np.uint8)) if nbytes else partial(np.empty, 0)
    if fresh == list(batch.kept) and len(fresh) == 1:
        (allocate,) = allocators
        return lambda *data: one_by_one(*data) if launch(*data, out := allocate(), *extras, arena()) else out
    results = [(bases[owners[each]], specs[each].shape) for each in batch.kept]

    def run(*data: Array) -> Any:
        arrays = *data, *[each() for each in allocators]
        if launch(*arrays, *extras, arena()):
            return one_by_one(*data)
        found = [arrays[at] if arrays[at].shape == shape else arrays[at].reshape(shape) for at, shape in results]
        return found if len(found) > 1 else found[0]

    return run


def _owners(batch: Batch, natives: Sequence[Native]) -> list[int]:
    """For each slot, the one whose memory it lies in."""
    owners = list(range(batch.given))
    for member, native in zip(batch.members, natives, strict=True):
        for donor in native.donors or [None] * len(member.results):
            owners.append(len(owners) if donor is None else owners[member.inputs[donor]])
    return owners


def _arena(batch: Batch, owners: Sequence[int], specs: dict[int, Spec]) -> tuple[dict[int, int], int]:
    """Each inner value's offset, which is the lowest that is free for as long as it is needed, and the size of all."""
    last_use = {owners[slot]: at for at, member in enumerate(batch.members) for slot in member.inputs}
    offsets: dict[int, int] = {}
    in_use: list[tuple[int, int, int]] = []  # Each with its start, its end and its last use.
    slot, size = batch.given, 0
    for at, member in enumerate(batch.members):
        in_use = [each for each in in_use if each[2] >= at]
        for _ in member.results:
            if slot in specs and owners[slot] == slot:
                start, length = 0, specs[slot].nbytes + -specs[slot].nbytes % _LINE
                for begin, end, _ in sorted(in_use):
                    if begin - start >= length:
                        break
                    start = end
                offsets[slot], size = start, max(size, start + length)
                in_use.append((start, start + length, last_use.get(slot, at)))
            slot += 1
    return offsets, size


@cache
def _loop() -> jit.Library:
    return jit.library(files(__package__).joinpath("batches.ll").read_text(encoding="utf-8"))
