"""Memory stays bounded, comes back, and runs out cleanly."""

import time

import numpy as np
import pytest
from support import run_python

import mstensor as mst
from mstensor._base import pool as pools

RESIDENT = """
        import mstensor as mst, numpy as np, resource
        def megabytes(field="VmRSS"):
            return int(next(line for line in open("/proc/self/status") if line.startswith(field)).split()[1]) / 1024
"""


def test_ten_thousand_rounds_hold_constant_memory(device):
    program = f"""{RESIDENT}
        x = mst.tensor(np.zeros(10_000, "f"), device="{device}")
        for round in range(12_000):
            if round == 2000:
                before = megabytes()
            x = x + 1
        print(megabytes() - before, x.numpy()[0])
    """
    growth, value = map(float, run_python(program).split())
    assert growth < 10
    assert value == 12_000


def test_freed_memory_returns_to_the_system(device):
    program = f"""{RESIDENT}
        import time
        ones = np.ones(1 << 24, "f")
        mst.sum(mst.tensor(ones[:9999], device="{device}") + 1).item()
        before = megabytes()
        for cut in range(12):
            (mst.tensor(ones[cut * 4:], device="{device}") + 1).free()
        pooled = megabytes() - before
        deadline = time.monotonic() + 60
        while megabytes() - before > 50 and time.monotonic() < deadline:
            time.sleep(0.2)
        print(pooled, megabytes() - before)
    """
    pooled, kept = map(float, run_python(program).split())
    assert pooled < (256 if device == "cpu" else 512) + 200
    assert kept <= 50


def test_running_out_is_an_error_and_the_engine_goes_on(device):
    program = f"""{RESIDENT}
        source = mst.tensor(np.ones(1 << 24, "f"), device="{device}")
        mst.sum(source + 1).item()
        cap = int(megabytes("VmSize") + 500) << 20
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        held = []
        try:
            while len(held) < 5000:  # The cap does not hold a card back, so its own memory has to run out.
                held.append(source + 1)
        except MemoryError as error:
            print(isinstance(error, mst.MSTensorError), len(held) > 1)
        held.clear()
        print(mst.sum(source + 1).item() == 1 << 25)
    """
    assert run_python(program).split() == ["True"] * 3


def test_a_request_that_no_host_can_meet_is_refused():
    with pytest.raises(MemoryError, match=f"no room for {1 << 62} more bytes") as caught:
        mst.empty(1 << 60, device="cpu")
    assert isinstance(caught.value, mst.MSTensorError)


def test_pooled_memory_is_not_reused_while_an_array_views_it():
    part = mst.tensor(np.ones(1 << 20, "f"), device="cpu").numpy()[5:10]
    others = [mst.tensor(np.zeros(1 << 20, "f"), device="cpu") for _ in range(4)]
    assert (part.tolist(), others[0].numpy()[5]) == ([1] * 5, 0)


def test_a_pool_drops_its_oldest_blocks_to_stay_within_its_limit(monkeypatch):
    dropped = []
    pool = pools.Pool(10, dropped.append)
    for size, block in [(4, "a"), (4, "b"), (4, "c"), (11, "too large")]:
        pool.give(size, block)
    assert (dropped, pool.nbytes, pool.take(4), pool.take(5)) == (["a", "too large"], 8, "c", None)
    later = time.monotonic() + 2 * pools.IDLE_SECONDS
    monkeypatch.setattr(time, "monotonic", lambda: later)
    pool._sweep()
    assert (dropped[-1], pool.nbytes) == ("b", 0)


def test_shapes_that_grow_by_one_reuse_their_memory(device, monkeypatch):
    hits, take = [], pools.Pool.take

    def counted(pool, size):
        hits.append((block := take(pool, size)) is not None)
        return block

    monkeypatch.setattr(pools.Pool, "take", counted)
    for rows in range(1000, 1100):
        mst.empty((rows, 100), device=device).free()
    assert len(hits) == 100
    assert hits.count(False) <= 3


def test_a_size_class_wastes_at_most_an_eighth():
    for nbytes in [*range(1, 3000), *(2**power + nudge for power in range(12, 40) for nudge in (-1, 0, 1))]:
        assert nbytes <= pools.size_class(nbytes) <= nbytes * 1.125


def test_a_lent_buffer_has_no_spare_room():
    with mst.GPUContext() as context:
        tensor = mst.tensor(np.arange(1028, dtype="f"), device=context) + 1
        held = np.frombuffer(context.device.queue.read_buffer(tensor.buffer), "f")
        np.testing.assert_array_equal(held, np.arange(1, 1029))
        context.device.queue.write_buffer(tensor.buffer, 0, np.float32([7]))
        assert tensor.tolist()[:2] == [7, 2]


def test_what_is_made_on_the_host_for_a_gpu_is_refused_before_it_is_made():
    program = f"""{RESIDENT}
        from mstensor.initializers import ReadFileInitializer
        shape, column = (1 << 16, 1 << 16), mst.ones((1 << 16, 1), mst.float64, device="gpu")
        cap = int(megabytes("VmSize") + 1000) << 20
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for make in (
            lambda: mst.random_normal(shape, device="gpu"),
            lambda: mst.uniform(shape, device="gpu"),
            lambda: mst.initialize(shape, mst.InitType.TRUNCNORM, device="gpu"),
            lambda: mst.initialize(shape, ReadFileInitializer("unread.npy"), device="gpu"),
            lambda: mst.eye(1 << 16, device="gpu"),
            lambda: column.set_shape(shape),
            lambda: column ** column.reshape(1, -1),
        ):
            try:
                make()
            except MemoryError as error:
                print(str(error).startswith("expected a gpu tensor of at most"))
    """
    assert run_python(program).split() == ["True"] * 7
