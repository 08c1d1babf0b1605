"""A Java application goes on after it reaches a limit of memory or of time."""

import pytest

import mstensor as mst
from mstensor._base import errors
from mstensor.java._errors import name_of


def test_freed_and_forgotten_tensors_make_room_at_a_limit(run_java):
    done = run_java("-Dmstensor.memory.limit=64m", "-Dmstensor.gpu.memory.limit=64m", "AtTheLimit")
    assert done.returncode == 0, done.stderr
    *lines, stats = done.stdout.splitlines()
    assert lines == ["full, then 1 tensor"] * 2 + ["forgot 4 on cpu", "forgot 4 on gpu"]
    assert all(name.replace("_", "") + "=" in stats.lower() for name in mst.stats())


def test_every_read_stops_waiting_for_the_gpu(run_java):
    done = run_java("HungGpu")
    timeouts = ["expected the work to end within 0.06 seconds"] * 7
    assert done.stdout.splitlines() == [*timeouts, "Lite gives 0", "timeout false", "-1.0 true"], done.stderr


@pytest.mark.parametrize(
    ("options", "env", "name"),
    [
        (["-Dmstensor.gpu.memory.limit=0"], {}, "-Dmstensor.gpu.memory.limit"),
        ([], {"MSTENSOR_MEMORY_LIMIT": "lots"}, "MSTENSOR_MEMORY_LIMIT"),
    ],
)
def test_the_error_for_a_bad_setting_starts_with_its_name(run_java, options, env, name):
    done = run_java(*options, "Hello", env=env)
    assert f"MSTensorException: {name}: expected a size" in done.stderr
    assert "Traceback" not in done.stderr


def test_events_name_errors_as_the_manual_does():
    raised = errors.DeadlineError(), errors.OutOfMemoryError(), errors.CancelledError(), KeyError()
    assert list(map(name_of, raised)) == ["TimeoutError", "MemoryError", "CancelledError", "KeyError"]
