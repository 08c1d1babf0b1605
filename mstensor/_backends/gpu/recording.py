"""Runs a batch by issuing again the dispatches that its kernels were once seen to issue."""

from collections.abc import Callable, Sequence
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from mstensor._backends.gpu.launch import Launch
from mstensor._backends.gpu.memory import GpuArray, Memory, Slab, inherited
from mstensor._backends.gpu.native import Command
from mstensor._backends.gpu.queue import BATCH
from mstensor._base.stats import counters
from mstensor._ir.batch import Batch
from mstensor._ir.task import picker

# The first runs compile shaders and make buffers, which a recording must not.
_MOST_ATTEMPTS = 6
# A card starts on this many dispatches while the host gathers more.
_WORTH_A_SUBMIT = 32


# A launch, its slabs, and its late parameters.
_Seen = tuple[Launch, list[Slab], Sequence[Any]]


class _Recording(NamedTuple):
    """Its slabs are the inputs', then those of `fresh`, and then those of `tables`."""

    fresh: Sequence[tuple[int, int]]  # For each slab that is written: its room and its size.
    tables: Sequence[GpuArray]  # What the kernels themselves hold.
    dispatches: Sequence[tuple[Callable[..., Command], Callable[[Sequence[Slab]], Sequence[Slab]]]]
    # For each dispatch: what makes its parameters, and picks their numbers from the batch's and then `constants`.
    packers: Sequence[tuple[Callable[[Sequence[Any]], bytes], Callable[[Sequence[Any]], Sequence[Any]]]]
    constants: Sequence[Any]
    results: Callable[[Sequence[GpuArray]], Sequence[GpuArray]]
    sources: Sequence[Callable[[Sequence[GpuArray]], Sequence[GpuArray]]]  # For each result, picks those it comes of.
    is_worth_a_submit: bool


class Recorded:
    """A batch's kernel. One whose kernels do more than launch runs them one by one."""

    def __init__(self, memory: Memory, batch: Batch) -> None:
        self._memory, self._one_by_one, self._gives_one = memory, batch.one_by_one, len(batch.kept) == 1
        self._arrays = self._scalars = picker([])
        self._recording: _Recording | None = None
        self._attempts = 0
        self._last: tuple[list[bytes], list[bytes]] | None = None  # The last call's numbers, and its parameters.

    def __call__(self, *data: Any) -> Any:
        if not self._attempts:
            self._arrays, self._scalars = (
                picker([at for at, each in enumerate(data) if isinstance(each, GpuArray) is side])
                for side in (True, False)
            )
        recording, arrays = self._recording, self._arrays(data)
        if recording is None:
            return self._record(data) if self._attempts < _MOST_ATTEMPTS else self._one_by_one(*data)
        if any([each.is_lent for each in arrays]):  # noqa: C419  # A list is quicker.
            return self._one_by_one(*data)
        params = self._params(recording, self._scalars(data))
        fresh = [self._memory.array(*each) for each in recording.fresh]
        slabs = [each.slab for each in (*arrays, *fresh, *recording.tables)]
        with (queue := self._memory.queue):
            now = monotonic()
            queue.dispatch_all([command(pick(slabs), now) for command, pick in recording.dispatches], params)
            for slab in slabs:
                slab.batch = queue.batch
            counters.gpu_dispatches += len(params)
            if recording.is_worth_a_submit or (self._memory.traits.cooperative and queue.waiting >= _WORTH_A_SUBMIT):
                queue.flush()
        results = recording.results(fresh)
        if inherited(arrays):
            for each, pick in zip(results, recording.sources, strict=True):
                each.checks = inherited(pick(arrays))
        return results[0] if self._gives_one else results

    def _params(self, recording: _Recording, scalars: Sequence[Any]) -> list[bytes]:
        last, key = self._last, [each.tobytes() for each in scalars]
        if last is None or last[0] != key:
            numbers, padded = [*scalars, *recording.constants], self._memory.queue.parameters.padded
            last = self._last = key, [padded(pack(pick(numbers))) for pack, pick in recording.packers]
        return last[1]

    def _record(self, data: Sequence[Any]) -> Any:
        self._attempts += 1
        # Each number becomes an object of its own, by which it is known where a launch takes it.
        data = [each if isinstance(each, GpuArray) else np.array(each) for each in data]
        queue, inputs = self._memory.queue, [each.slab for each in self._arrays(data)]
        launches: list[_Seen] = []
        written: dict[Slab, int] = {}
        tables: dict[Slab, GpuArray] = {}

        def note(launch: Launch, arrays: Sequence[GpuArray], late: Sequence[Any]) -> None:
            reads, writes = arrays[: launch.inputs], arrays[launch.inputs :]
            tables.update((each.slab, each) for each in reads if each.slab not in written and each.slab not in inputs)
            written.update((each.slab, each.size) for each in writes)
            launches.append((launch, [each.slab for each in arrays], late))

        with queue:
            queue.on_launch, before = note, queue.entries
            try:
                found = self._one_by_one(*data)
            finally:
                queue.on_launch = None
            has_only_launched = queue.entries - before == len(launches) <= BATCH
        places = {slab: at for at, slab in enumerate([*inputs, *written, *tables])}
        results = [each.slab for each in ([found] if self._gives_one else found)]
        are_distinct = len(places) == len(inputs) + len(written) + len(tables) and len(set(results)) == len(results)
        if has_only_launched and are_distinct and all(each in written for each in results):
            scalars, sources = self._scalars(data), _sources(inputs, launches)
            numbers = {id(each): each for each in chain(scalars, *(late for _, _, late in launches))}
            number_at = {key: at for at, key in enumerate(numbers)}
            self._recording = _Recording(
                [(slab.size, size) for slab, size in written.items()],
                list(tables.values()),
                [(launch.command, picker([places[each] for each in slabs])) for launch, slabs, _ in launches],
                [(launch.params, picker([number_at[id(each)] for each in late])) for launch, _, late in launches],
                list(numbers.values())[len(scalars) :],
                picker([places[each] - len(inputs) for each in results]),
                [picker(sorted(sources[each])) for each in results],
                max(each.size for each in places) >= launches[0][0].worth_a_submit,
            )
        return found


def _sources(inputs: Sequence[Slab], launches: Sequence[_Seen]) -> dict[Slab, set[int]]:
    """For each slab, the places of the inputs that its last contents come of."""
    sources = {slab: {at} for at, slab in enumerate(inputs)}
    last_written: list[Slab] = []
    for launch, slabs, _ in launches:
        reads, writes = slabs[: launch.inputs], slabs[launch.inputs :]
        # Launches in a row that write one slab are making one value, as the parts of a join do.
        parts = [each for each in writes if each in last_written]
        places = {at for each in (*reads, *parts) for at in sources.get(each, ())}
        sources |= dict.fromkeys(writes, places)
        last_written = writes
    return sources
