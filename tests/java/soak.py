"""The long forms of `test_guest.py`, for `make soak`."""

from itertools import cycle, islice

from hosting import ENDINGS, assert_ends_cleanly, assert_python_ends_cleanly, assert_soak_stays_flat

RUNS = 50


def test_a_million_operations_stay_flat(run_java, device):
    assert_soak_stays_flat(run_java, device, 1_000_000)


def test_java_ends_cleanly_every_time(run_java, host):
    for way in islice(cycle(ENDINGS), RUNS):
        assert_ends_cleanly(run_java, host, way)


def test_python_ends_cleanly_every_time(classes, device):
    for _ in range(RUNS):
        assert_python_ends_cleanly(classes, device)
