"""`MSTENSOR_THREADS`, and OpenBLAS's idle threads."""

import os

import pytest
from support import run_python

ORDERS = ["import mstensor as mst, numpy as np", "import numpy as np, mstensor as mst"]
# The processor time that passes while the program sleeps.
SPIN = """
    import os, time
    x = mst.ones((512, 512), device="cpu")
    assert (x @ x).numpy()[0, 0] == 512
    spent = 0
    for _ in range(5):
        x @ x
        before = time.process_time()
        time.sleep(0.1)
        spent += time.process_time() - before
    print(spent, "OPENBLAS_THREAD_TIMEOUT" in os.environ)
"""


def environment(**variables):
    return {name: value for name, value in os.environ.items() if "THREAD" not in name} | variables


@pytest.mark.parametrize("imports", ORDERS)
def test_openblas_sleeps_after_a_product(imports):
    spent, is_inherited = run_python(f"    {imports}{SPIN}", env=environment()).split()
    assert (float(spent) < 0.02, is_inherited) == (True, "False")


@pytest.mark.parametrize("imports", ORDERS)
def test_one_thread_means_that_no_other_computes(imports):
    program = f"""
        {imports}
        import time
        x = mst.ones((1200, 1200), device="cpu")
        process, thread = time.process_time(), time.thread_time()
        mst.sum(mst.exp(x @ x * 0)).item()
        print((time.process_time() - process) / (time.thread_time() - thread))
    """
    assert float(run_python(program, env=environment(MSTENSOR_THREADS="1"))) < 1.05


@pytest.mark.parametrize("value", ["many", "-1", "5000"])
def test_a_bad_count_is_named(value):
    program = "try: import mstensor\nexcept ValueError as error: print(error)"
    said = run_python(program, env=environment(MSTENSOR_THREADS=value))
    assert f"MSTENSOR_THREADS: expected a number from 0 to 1024, got '{value}'" in said
