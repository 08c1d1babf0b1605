"""The library leaves its host whole: its start, its end, its threads and its memory."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hosting import ENDINGS, assert_ends_cleanly, assert_python_ends_cleanly, assert_soak_stays_flat

from mstensor.java._interop import jar

reads_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize("way", ENDINGS)
def test_hooks_and_exit_codes_survive_threads_at_work(run_java, host, way):
    assert_ends_cleanly(run_java, host, way)


def test_pythons_exit_survives_javas_threads_at_work(classes, device):
    assert_python_ends_cleanly(classes, device)


@pytest.mark.parametrize(
    ("place", "threads"), [("together", 16), ("small-stack", 1), ("interrupted", 1), ("hook", 1), ("exiting", 1)]
)
def test_first_use_may_come_from_anywhere(run_java, place, threads):
    done = run_java("FirstUse", place, device="gpu")
    assert (done.returncode, done.stdout) == (0, f"{threads}\n"), done.stderr


def test_main_ends_and_its_thread_group_gains_nothing(run_java, host):
    done = run_java("-XX:ActiveProcessorCount=4", "Graceful", host=host)
    assert (done.returncode, done.stdout) == (0, "main gained 0 threads\nmain has ended\n"), done.stderr


def test_the_jar_may_be_merged_into_an_applications(classes, tmp_path):
    with zipfile.ZipFile(jar()) as library, zipfile.ZipFile(tmp_path / "fat.jar", "w") as fat:
        fat.writestr("META-INF/MANIFEST.MF", "Manifest-Version: 1.0\r\nMain-Class: Hello\r\n\r\n")
        fat.write(classes / "Hello.class", "Hello.class")
        for name in library.namelist():
            if name.startswith("com/"):
                fat.writestr(name, library.read(name))
    command = ["java", f"-Dmstensor.python={sys.executable}", "-Dmstensor.device=cpu", "-jar", fat.filename]
    assert subprocess.check_output(command, text=True) == "[1, 2, 3] cpu []\n"


def test_a_thread_keeps_one_python_state_until_it_ends(run_java, host):
    probes = Path(__file__).parents[2] / "java" / "test"
    done = run_java("ThreadStates", host=host, env={"PYTHONPATH": f"{probes}{os.pathsep}{probes.parents[1]}"})
    assert done.stdout == "8 while they live, 0 after\n", done.stderr


@reads_proc
def test_freed_tensors_give_memory_back_without_a_garbage_collector(run_java, device):
    no_collector = "-XX:+UnlockExperimentalVMOptions", "-XX:+UseEpsilonGC", "-Xlog:disable"
    done = run_java(*no_collector, "Churn", device=device)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 100


@pytest.mark.parametrize(
    ("resource", "answer"),
    [("heap", "Java heap space"), pytest.param("process", "has no room", marks=reads_proc)],
)
def test_tensors_work_after_the_host_runs_out(run_java, device, resource, answer):
    done = run_java("-Xmx128m", "-XX:ActiveProcessorCount=2", "Exhaustion", resource, device=device)
    assert answer in done.stdout, done.stderr
    assert done.stdout.endswith("then 42.0\n"), done.stderr


@pytest.mark.parametrize("option", ["-XX:+DisableExplicitGC", "-XX:-DisableExplicitGC"])
def test_forgotten_tensors_are_found_before_a_memory_limit(run_java, option):
    done = run_java(option, "-Dmstensor.memory.limit=400m", "Hoarder")
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) <= 400


def test_a_host_that_collects_by_itself_is_not_asked_again(run_java):
    done = run_java("-Xlog:gc", "-XX:+UseSerialGC", "-Xmn8m", "Forgetful")
    assert done.returncode == 0, done.stderr
    assert "Pause Young" in done.stdout
    assert done.stdout.count("System.gc()") == 1


@reads_proc
def test_a_short_soak_stays_flat(run_java, device):
    assert_soak_stays_flat(run_java, device, 5000)


@pytest.mark.parametrize(
    ("option", "collections", "warning"),
    [
        ("-Dmstensor.collect=true", True, "One was made at Hoarder.main(Hoarder.java:"),
        ("-XX:+DisableExplicitGC", False, "One was made at Hoarder.main(Hoarder.java:"),
        ("-Dmstensor.collect=false", False, None),
    ],
)
def test_forgotten_tensors_get_one_warning(run_java, option, collections, warning):
    done = run_java("-Xlog:gc", option, "Hoarder")
    assert ("System.gc()" in done.stdout) == collections
    assert done.stderr.count("TensorScope") == (warning is not None), done.stderr
    assert warning is None or warning in done.stderr
    assert (int(done.stdout.rpartition("most MiB: ")[2].split()[0]) < 1536) == (warning is not None)
