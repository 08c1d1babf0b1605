"""The runtime jars, as a Java team meets them: one dependency, and a machine with no Python."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from runtimes import (
    API_JAR,
    EVERY_EXTRA,
    JAVA,
    ROOT,
    assert_lenet_runs,
    class_path,
    fetch_jar,
    package_example,
    run,
    runtime_jar,
)

from mstensor._base.version import __version__
from tools.runtime import inputs, pins
from tools.runtime.platforms import host

TOMCAT = Path(__file__).with_name("tomcat")


def test_the_pins_answer_todays_requirements():
    assert json.loads(pins.FILE.read_text())["requirements"] == pins.wanted(), "Run `make pins`."


def test_a_download_that_differs_from_its_pin_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(inputs, "CACHE", tmp_path)
    monkeypatch.setattr(inputs, "_download_conda_package", lambda path, _: path.write_bytes(b"other"))
    with pytest.raises(SystemExit, match=f"got {hashlib.sha256(b'other').hexdigest()}"):
        inputs.fetch(host(), "python-1-0.conda", hashlib.sha256(b"pinned").hexdigest())
    assert list(tmp_path.rglob("*.conda")) == []


def test_the_build_leaves_one_class_path_and_a_small_runtime(built):
    full = runtime_jar("mstensor-runtime-full")
    assert {path.name for path in API_JAR.parent.iterdir()} == {API_JAR.name, full.name}
    assert runtime_jar("mstensor-runtime").stat().st_size <= 40e6


def test_every_package_has_its_licence_in_the_jar(built):
    files = pins.read(host())
    packages = {name.rsplit("-", 2)[0] for name in files["python"]}
    packages |= {name.split("-")[0] for name in files["base"] | files["extras"]}
    with zipfile.ZipFile(runtime_jar("mstensor-runtime-full")) as jar:
        assert {name.split("/")[5] for name in jar.namelist() if "/licenses/" in name} == packages


@pytest.mark.parametrize("artifact", ["mstensor", "mstensor-runtime", "mstensor-runtime-full"])
def test_each_artifact_is_published_with_sources_and_javadoc(published, artifact):
    folder = ROOT / ".tools" / "repository" / "com" / "mindspore" / artifact / __version__
    assert all((folder / f"{artifact}-{__version__}-{kind}.jar").exists() for kind in ("sources", "javadoc"))
    pom = (folder / f"{artifact}-{__version__}.pom").read_text()
    assert pom.count("<dependency>") == (artifact != "mstensor")


def test_a_fat_jar_runs_a_lite_model_and_every_extra_with_no_python_of_the_machines(published, programs, tmp_path):
    fat = package_example("maven", tmp_path) / "target" / "classify.jar"
    java = "env", "-i", JAVA, f"-Duser.home={tmp_path}"
    assert_lenet_runs(lambda *files: run(*java, "-jar", fat, *files), tmp_path)

    options = f"-Dmstensor.python.path={EVERY_EXTRA.parent}", "-cp", class_path(fat, programs)
    answer, *mapped = run(*java, *options, "Mapped", "Asker", "every_extra:check").stdout.splitlines()
    assert answer == "[4]"
    cache = str(tmp_path / ".cache" / "mstensor")
    assert any(path.startswith(cache) and "libpython" in path for path in mapped)
    assert [path for path in mapped if "python" in path.replace(str(tmp_path), "") and not path.startswith(cache)] == []


def test_the_rest_of_the_standard_library_imports(programs, tmp_path):
    options = f"-Dmstensor.cache={tmp_path}", f"-Dmstensor.python.path={Path(__file__).parent}"
    path = class_path(API_JAR, runtime_jar("mstensor-runtime"), programs)
    done = run(JAVA, *options, "-cp", path, "Asker", "standard_library:check", env={})
    assert json.loads(done.stdout)[0] > 150


def test_tomcat_redeploys_applications_that_each_bring_the_runtime(programs, tmp_path):
    for artifact in "org.apache.tomcat.embed:tomcat-embed-core", "org.apache.tomcat:tomcat-annotations-api":
        fetch_jar(f"{artifact}:10.1.48", tmp_path / "server")
    server, inside = tmp_path / "server" / "*", tmp_path / "app" / "WEB-INF"
    shutil.copytree(programs, inside / "classes")
    (inside / "lib").mkdir()
    for jar in API_JAR, runtime_jar("mstensor-runtime"):
        shutil.copy(jar, inside / "lib")
    run("javac", "-cp", class_path(server, programs), "-d", inside / "classes", TOMCAT / "TenantServlet.java")

    options = f"-Dmstensor.cache={tmp_path / 'cache'}", "-Dmstensor.device=cpu"
    # Tomcat needs these to look for leaked thread locals and the like.
    inner = "java.base/java.lang", "java.base/java.io", "java.rmi/sun.rmi.transport"
    opens = [f"--add-opens={name}=ALL-UNNAMED" for name in inner]
    done = run(JAVA, *options, *opens, "-cp", server, TOMCAT / "Redeploys.java", tmp_path, inside.parent, env={})
    answers = ["[2.0, 4.0] 65536.0 and [2.0, 4.0] 65536.0"] * 3
    assert done.stdout.splitlines() == [*answers, "0 loaders are left", "0 leaks", "0 tensors are left"], done.stderr
    assert "memory leak" not in done.stderr
