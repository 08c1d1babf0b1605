"""The threads that run native kernels."""

import os

import pytest
from support import run_python

START = """
    import gc, os, threading, numpy as np, mstensor as mst
    a = np.random.default_rng(0).integers(-3, 4, (300, 300)).astype("f")
    x = mst.tensor(a, device="cpu")
    square = lambda: (mst.compile(lambda x: x @ x + 1)(x).numpy() == a @ a + 1).all()
"""


def test_threads_that_compile_at_once_keep_each_routine_alive():
    program = """
    found, gate = [], threading.Barrier(6)
    def work():
        gate.wait()
        f = mst.compile(lambda x: x @ x)
        for _ in range(9):
            found.append((f(x).numpy() == a @ a).all())
            gc.collect(0)
    threads = [threading.Thread(target=work) for _ in range(6)]
    [each.start() for each in threads], [each.join() for each in threads]
    print(sum(found), square())
    """
    assert run_python(START + program, env=os.environ | {"MSTENSOR_THREADS": "5"}) == "54 True\n"


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="counts threads through /proc")  # noqa: PTH110
def test_a_forked_child_gets_helpers_of_its_own():
    program = """
    f = mst.compile(lambda x: mst.tanh(x) * 2)
    expected = f(x).numpy()
    if not os.fork():
        before = len(os.listdir("/proc/self/task"))
        is_same = (f(x).numpy() == expected).all()
        print(is_same, len(os.listdir("/proc/self/task")) > before, flush=True)
        os._exit(0)
    os.wait()
    """
    assert run_python(START + program, env=os.environ | {"MSTENSOR_THREADS": "2"}) == "True True\n"


def test_a_limit_keeps_the_work_on_the_calling_thread():
    program = """
    import time
    from mstensor._base import workers
    f, large = mst.compile(lambda x: mst.tanh(x) * 2), mst.ones(1 << 22, device="cpu")
    with workers.limited(1):
        f(large)
        process, thread = time.process_time(), time.thread_time()
        for _ in range(9):
            mst.exp(f(large))
        print((time.process_time() - process) / (time.thread_time() - thread))
    """
    assert float(run_python(START + program, env=os.environ | {"MSTENSOR_THREADS": "2"})) < 1.05
