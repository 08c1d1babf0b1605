"""Any number of class loaders share one Python, and go when they are dropped."""

import re
import zipfile
from pathlib import Path

from mstensor._base.version import __version__
from mstensor.java._interop import jar

ANSWER = "[2.0, 4.0] 65536.0"


def with_version(version, path):
    with zipfile.ZipFile(jar()) as ours, zipfile.ZipFile(path, "w") as other:
        for name in ours.namelist():
            other.writestr(name, version if name.endswith("/version.txt") else ours.read(name))
    return path


def test_loaders_race_take_turns_and_are_collected_with_their_tensors(run_java, classes, host, tmp_path):
    other = with_version("99.0", tmp_path / "other.jar")
    done = run_java("Loaders", classes, jar(), other, jar(), classpath=[classes], host=host)
    *answers, loaders, refusal, tensors = done.stdout.splitlines()
    assert answers == [ANSWER] * 8, done.stderr
    assert (loaders, tensors) == ("0 loaders are left", "0 tensors are left")
    assert (
        f"MSTensorException: expected mstensor {__version__}, which this JVM has already started, got 99.0" in refusal
    )


def test_the_list_of_the_cores_classes_is_whole():
    source = (Path(__file__).parents[2] / "java/src/com/mindspore/internal/EmbeddedPython.java").read_text()
    listed = re.findall(r"([\w.]+)\.class", source.split("CORE =")[1].split(";")[0])
    listed += re.findall(r"define\((\w+)\.class", source)
    with zipfile.ZipFile(jar()) as archive:
        built = {Path(name).stem.replace("$", ".") for name in archive.namelist() if "/internal/core/" in name}
    assert built - {"package-info"} == set(listed)


def test_python_wraps_a_tensor_for_the_loader_that_called(run_java, classes, tmp_path):
    (tmp_path / "probe.py").write_text("""
import jpype, numpy, mstensor as mst
def is_callers():
    tensor = mst.tensor([1.0])
    java, caller = mst.java.to_java(tensor), jpype.JClass("java.lang.Thread").currentThread().getContextClassLoader()
    return numpy.array([java.getClass().getClassLoader() == caller, mst.java.from_java(java) is tensor], "int64")
""")
    env = {"PYTHONPATH": f"{tmp_path}:{Path(jar()).parents[2]}"}
    done = run_java("TakingTurns", classes, jar(), "probe:is_callers", classpath=[classes], env=env)
    assert done.stdout == "[1, 1]\n" * 3, done.stderr
