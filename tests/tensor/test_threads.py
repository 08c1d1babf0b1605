"""Eight threads on the same tensors: a read is a whole value or the freed answer."""

import gc
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import counting, run_python

import mstensor as mst
from mstensor._base.errors import FreedError


@pytest.fixture
def hasty_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("hasty_switching")
@pytest.mark.parametrize("size", [64, 100_000])
def test_no_read_is_torn(size, device):
    def fresh(value):
        return mst.tensor(np.full(size, value, "f"), device=device)

    def in_graph(tensor):
        with mst.graph_mode():
            doubled = tensor * 2
        return doubled.evaluate().numpy()

    actions = [
        lambda tensor, value: tensor.set_data(np.full(size, value, "f")),
        lambda tensor, value: tensor.flatten().set_data(np.full(size, value, "f")),
        lambda tensor, value: tensor.set_shape((2 ** (value % 3), size // 2 ** (value % 3))),
        lambda tensor, _: tensor.numpy(),
        lambda tensor, _: np.asarray(tensor),
        lambda tensor, _: (tensor.reshape(2, -1) + 1).numpy(),
        lambda tensor, _: in_graph(tensor),
        lambda tensor, _: tensor.free(),
    ]

    def work(seed):
        choose, reads = random.Random(seed), 0
        for value in range(150):
            at = choose.randrange(len(shared))
            try:
                seen = choose.choice(actions)(shared[at], value)
            except FreedError:
                shared[at] = fresh(value)
                continue
            if seen is not None:
                assert (seen.size, seen.min()) == (size, seen.max())
                reads += 1
        return reads

    gc.collect()
    with counting() as growth:
        shared = [fresh(0) for _ in range(3)]
        with ThreadPoolExecutor(8) as threads:
            assert sum(threads.map(work, range(8))) > 100
        shared.clear()
    assert (growth.live_tensors, growth.live_bytes) == (0, 0)


def test_first_use_from_many_threads_opens_one_device():
    program = """
        from concurrent.futures import ThreadPoolExecutor
        import mstensor as mst
        with ThreadPoolExecutor(8) as threads:
            print(sum(threads.map(lambda n: mst.tensor(n, device="gpu"), range(8))).item())
    """
    assert run_python(program).strip() == "28"


def test_exit_with_threads_at_work_and_tensors_in_exit_handlers(device):
    program = f"""
        import atexit, threading, numpy as np, mstensor as mst
        x = mst.tensor(np.ones(2_000_000, "f"), device="{device}")
        atexit.register(lambda: print(mst.sum(x + x).item()))
        started = threading.Event()
        def work():
            while True:
                (x * 2).numpy()
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    assert run_python(program).strip() == "4000000.0"
