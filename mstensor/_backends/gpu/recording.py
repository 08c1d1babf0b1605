"""Runs a batch by issuing again the dispatches that its kernels were once seen to issue."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, NamedTuple

from mstensor._backends.gpu.launch import Launch
from mstensor._backends.gpu.memory import GpuArray, Memory, Slab, inherited
from mstensor._backends.gpu.queue import BATCH, Command
from mstensor._base.stats import counters
from mstensor._ir.batch import Batch
from mstensor._ir.task import picker

# The first runs compile shaders and make buffers, which a recording must not.
_MOST_ATTEMPTS = 6


class _Recording(NamedTuple):
    """Its slabs are the inputs', then those of `fresh`, and then those of `tables`."""

    numbers: Sequence[bytes]  # The scalars that the dispatches have built in.
    fresh: Sequence[tuple[int, int]]  # For each slab that is written: its room and its size.
    tables: Sequence[GpuArray]  # What the kernels themselves hold.
    dispatches: Sequence[tuple[Callable[..., Command], Callable[[Sequence[Slab]], Sequence[Slab]]]]
    params: Sequence[bytes]
    results: Callable[[Sequence[GpuArray]], Sequence[GpuArray]]
    is_worth_a_submit: bool


class Recorded:
    """A batch's kernel. One whose kernels do more than launch, or whose numbers keep changing, runs them one by one."""

    def __init__(self, memory: Memory, batch: Batch) -> None:
        self._memory, self._one_by_one, self._gives_one = memory, batch.one_by_one, len(batch.kept) == 1
        self._arrays = self._scalars = picker([])
        self._recording: _Recording | None = None
        self._attempts = 0

    def __call__(self, *data: Any) -> Any:
        if not self._attempts:
            self._arrays, self._scalars = (
                picker([at for at, each in enumerate(data) if isinstance(each, GpuArray) is side])
                for side in (True, False)
            )
        recording, arrays = self._recording, self._arrays(data)
        numbers = [each.tobytes() for each in self._scalars(data)]
        if recording is None or recording.numbers != numbers:
            return self._record(data, numbers) if self._attempts < _MOST_ATTEMPTS else self._one_by_one(*data)
        if any([each.is_lent for each in arrays]):  # noqa: C419  # A list is quicker.
            return self._one_by_one(*data)
        fresh = [self._memory.array(*each) for each in recording.fresh]
        slabs = [each.slab for each in (*arrays, *fresh, *recording.tables)]
        with (queue := self._memory.queue):
            now = monotonic()
            queue.dispatch_all([command(pick(slabs), now) for command, pick in recording.dispatches], recording.params)
            for slab in slabs:
                slab.batch = queue.batch
            counters.gpu_dispatches += len(recording.params)
            if recording.is_worth_a_submit:
                queue.flush()
        results, checks = recording.results(fresh), inherited(arrays)
        for each in results:
            each.checks = checks
        return results[0] if self._gives_one else results

    def _record(self, data: Sequence[Any], numbers: Sequence[bytes]) -> Any:
        self._attempts += 1
        queue, inputs = self._memory.queue, [each.slab for each in self._arrays(data)]
        launches: list[tuple[Launch, list[Slab], bytes]] = []
        written: dict[Slab, int] = {}
        tables: dict[Slab, GpuArray] = {}

        def note(launch: Launch, arrays: Sequence[GpuArray], late: bytes) -> None:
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
            self._recording = _Recording(
                numbers,
                [(slab.size, size) for slab, size in written.items()],
                list(tables.values()),
                [(launch.command, picker([places[each] for each in slabs])) for launch, slabs, _ in launches],
                [queue.padded(launch.params(late)) for launch, _, late in launches],
                picker([places[each] - len(inputs) for each in results]),
                max(each.size for each in places) >= launches[0][0].worth_a_submit,
            )
        return found
