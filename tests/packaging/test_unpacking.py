"""The bundled Python's cache, and what that Python takes from the machine."""

import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile

import pytest
from runtimes import API_JAR, JAVA, ROOT, class_path, run, runtime_jar

HELLO = "[1, 2, 3] cpu []\n"


@pytest.fixture(scope="module")
def command(programs):
    def make(cache, *arguments, before=()):
        path = class_path(*before, API_JAR, runtime_jar("mstensor-runtime"), programs)
        named = [f"-Dmstensor.cache={cache}"] if cache else []
        return JAVA, *named, "-Dmstensor.device=cpu", "-cp", path, *(arguments or ["Hello"])

    return make


@pytest.fixture(scope="module")
def cache(command, tmp_path_factory):
    """A whole cache, which three JVMs have raced to fill."""
    folder = tmp_path_factory.mktemp("raced") / "with space"
    racers = [subprocess.Popen(command(folder), env={}, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [racer.communicate(timeout=300)[0] for racer in racers] == [HELLO] * 3
    return folder


def files(folder):
    return {path.relative_to(folder): path.stat() for path in folder.rglob("*") if path.is_file()}


def sizes(folder):
    return {name: status.st_size for name, status in files(folder).items()}


def dates(folder):
    return {name: status.st_mtime_ns for name, status in files(folder).items()}


def test_a_later_start_writes_nothing(command, cache):
    before = dates(cache)
    assert run(*command(cache), env={}).stdout == HELLO
    assert dates(cache) == before


def test_a_damaged_cache_is_mended_and_the_rest_left_alone(command, cache):
    whole, before = sizes(cache), dates(cache)
    shutil.rmtree(next(cache.rglob("encodings")))
    os.truncate(next(cache.glob("*/lib/libpython*")), 1000)
    assert run(*command(cache), env={}).stdout == HELLO
    assert sizes(cache) == whole
    rewritten = [str(name) for name, date in dates(cache).items() if date != before[name]]
    assert all("encodings" in name or "libpython" in name for name in rewritten)


def test_a_killed_unpacking_is_finished_by_the_next(command, cache, tmp_path):
    with subprocess.Popen(command(tmp_path), env={}) as victim:
        while not list(tmp_path.glob("*/lib/*")) and victim.poll() is None:
            time.sleep(0.005)
        victim.kill()
    assert 0 < len(files(tmp_path)) < len(files(cache))
    assert run(*command(tmp_path), env={}).stdout == HELLO
    assert sizes(tmp_path) == sizes(cache)


def test_a_full_disk_is_reported_and_gets_its_room_back(command, tmp_path):
    def allow_only_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (15 << 20, 15 << 20))

    done = run(*command(tmp_path), env={}, preexec_fn=allow_only_small_files, check=False)
    assert "MSTensorException: could not use the Python in mstensor-runtime" in done.stderr
    assert "File too large" in done.stderr
    assert "-Dmstensor.cache" in done.stderr
    assert sum(sizes(tmp_path).values()) == 0


@pytest.mark.parametrize(("place", "cause"), [(".", "others can"), ("..", "anyone can replace")])
def test_a_folder_that_others_can_write_in_is_not_used(command, cache, tmp_path, place, cause):
    planted = tmp_path / "cache" / next(cache.iterdir()).name
    planted.mkdir(parents=True)
    (planted / place).chmod(0o777)
    assert cause in run(*command(planted.parent), env={}, check=False).stderr
    assert files(planted) == {}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("place", [".", ".."])
def test_another_users_folder_is_not_used(command, cache, place):
    given = next(cache.iterdir()) / place
    os.chown(given, 12345, -1)
    try:
        assert "got the owner 12345" in run(*command(cache), env={}, check=False).stderr
    finally:
        os.chown(given, 0, -1)


def test_a_service_with_no_home_uses_the_temporary_folder(command, tmp_path):
    (tmp_path / "file").touch()
    places = f"-Duser.home={tmp_path / 'file'}", f"-Djava.io.tmpdir={tmp_path}"
    assert run(*command(None, *places, "Hello"), env={}).stdout == HELLO
    assert len(list(tmp_path.glob("mstensor-*/mstensor-runtime-*"))) == 1


def test_the_machines_settings_and_packages_do_not_reach_it(command, cache, tmp_path):
    for name in "numpy", "sitecustomize", "usercustomize":
        (tmp_path / f"{name}.py").write_text("import os; os._exit(9)")
    names = "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "PYTHONIOENCODING", "PYTHONMALLOC", "PYTHONHASHSEED"
    env = dict.fromkeys(names, str(tmp_path)) | {"VIRTUAL_ENV": sys.prefix, "PATH": os.environ["PATH"]}
    answer, *mapped = run(*command(cache, "Mapped", "Hello"), env=env, cwd=tmp_path).stdout.splitlines(keepends=True)
    assert answer == HELLO
    assert all(path.startswith(str(cache)) for path in mapped if "libpython" in path or "numpy" in path)


def test_packages_are_added_by_the_property_or_the_variable(command, cache, tmp_path):
    for folder in "named", "variable":
        (tmp_path / folder).mkdir()
    # SciPy imports NumPy with a star, which needs all of its subpackages.
    (tmp_path / "named" / "mine.py").write_text("import other\nfrom numpy import *\nanswer = lambda: array([other.N])")
    (tmp_path / "variable" / "other.py").write_text("N = 42")
    arguments = f"-Dmstensor.python.path={tmp_path / 'named'}", "Asker", "mine:answer"
    assert run(*command(cache, *arguments), env={"PYTHONPATH": str(tmp_path / "variable")}).stdout == "[42]\n"


def test_a_named_python_wins(command, tmp_path):
    assert run(*command(tmp_path), env={"MSTENSOR_PYTHON": sys.executable, "PYTHONPATH": str(ROOT)}).stdout == HELLO
    assert files(tmp_path) == {}


def test_a_runtime_of_another_version_is_refused(command, tmp_path):
    with zipfile.ZipFile(tmp_path / "newer.jar", "w") as newer:
        newer.writestr("com/mindspore/internal/version.txt", "99.0")
    done = run(*command(tmp_path, before=[newer.filename]), env={}, check=False)
    assert "expected version 99.0, which is the API jar's" in done.stderr
