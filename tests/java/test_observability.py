"""A host sees the engine in its logs, its MBean server and Flight Recorder, and nothing on its streams."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_logs_metrics_and_events_reach_the_host(run_java, host, tmp_path):
    env = {"PYTHONPATH": f"{ROOT / 'java' / 'test'}{os.pathsep}{ROOT}"}
    done = run_java("Observed", tmp_path / "run.jfr", host=host, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    warning, *lines = done.stdout.splitlines()
    assert warning.startswith("WARNING com.mindspore.python.warnings ")
    assert warning.endswith("UserWarning: a warning")
    expected = [
        "SEVERE com.mindspore.python.acme 2 {0} errors",
        "WARNING com.mindspore.python.stderr a line",
        "SEVERE com.mindspore.python.threading the thread worker failed",
        "LiveTensors 3",
        "LiveBytes 8000",
        "CpuBytes 6000",
        "GpuBytes 2000",
        "HostFallbacks 0",
        "com.mindspore.Transfer gpu to cpu 2000 main",
        "observers 0",
    ]
    assert [line for line in lines if line in expected] == expected
