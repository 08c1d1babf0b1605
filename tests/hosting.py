"""Checks that the tests run once, and `make soak` runs at length."""

import json
import os
import subprocess
import sys
from pathlib import Path

ENDINGS = {"return": 0, "throw": 1, "exit": 7, "TERM": 143, "INT": 130}
# With its cache, Mesa would have nothing to compile as the process ends.
ALWAYS_COMPILING = {"MESA_SHADER_CACHE_DISABLE": "true"}


def assert_ends_cleanly(run_java, host, way):
    done = run_java("Exits", way, host=host, device="gpu", env=ALWAYS_COMPILING)
    assert (done.returncode, done.stdout) == (ENDINGS[way], "hook read 42\n"), done.stderr


def assert_python_ends_cleanly(classes, device):
    command = [sys.executable, Path(__file__).parent / "java" / "programs" / "python_host.py", classes, device]
    env = os.environ | ALWAYS_COMPILING
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (7, "hook read 42\n"), done.stderr


def assert_soak_stays_flat(run_java, device, operations):
    # A heap that is filling up would look like a leak, and so would the spare room in glibc's many arenas.
    heap, env = ("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"), {"MALLOC_ARENA_MAX": "1"}
    done = run_java(*heap, "Soak", operations, device=device, env=env, timeout=7200)
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    _, warm, *later = map(json.loads, done.stdout.splitlines())
    assert later[-1]["operations"] >= operations
    assert (later[-1]["dispatches"] > warm["dispatches"]) == (device == "gpu")
    for sample in later:
        assert (sample["tensors"], sample["handles"]) == (0, 0)
        assert sample["descriptors"] <= warm["descriptors"] + 2
        assert sample["threads"] <= warm["threads"] + 4
    # Pools rise and fall, while a leak lifts even the lowest sample.
    assert min(sample["megabytes"] for sample in later[-3:]) < warm["megabytes"] + 40
    assert min(sample["objects"] for sample in later[-3:]) < warm["objects"] + 10_000
