"""For `make installs`: the runtime jars on other JDKs, in Gradle, Spring Boot and Spark, and for other platforms."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import embedding
import numpy as np
import pytest
from runtimes import (
    API_JAR,
    CLASSIFY,
    JAVA,
    JUNIT,
    LENET,
    REPOSITORY,
    ROOT,
    assert_lenet_runs,
    build,
    class_path,
    lenet_case,
    package_example,
    run,
    runtime_jar,
)

from mstensor._base.version import __version__
from tools.runtime.platforms import PLATFORMS, PYTHON, host

JDKS = sorted({java.resolve() for java in Path("/usr/lib/jvm").glob("*/bin/java")})
# How a library for each platform begins, and what names its processor.
HEADERS = {
    "linux-x86_64": (b"\x7fELF", b"\x03\x00\x3e\x00"),
    "linux-aarch64": (b"\x7fELF", b"\x03\x00\xb7\x00"),
    "windows-x86_64": (b"MZ", b"PE\x00\x00\x64\x86"),
    "macos-aarch64": (b"\xcf\xfa\xed\xfe", b"\x0c\x00\x00\x01"),
}
GRADLE = """
buildscript {
    repositories { mavenCentral() }
    dependencies { classpath 'org.springframework.boot:spring-boot-gradle-plugin:3.5.6' }
}
apply plugin: 'java'
apply plugin: 'org.springframework.boot'
repositories { mavenLocal() }
dependencies { implementation 'com.mindspore:mstensor-runtime-full:VERSION' }
"""


@pytest.mark.parametrize("java", JDKS, ids=lambda java: java.parents[1].name)
def test_loaders_that_bring_the_runtime_are_collected(java, programs, tmp_path):
    jars = class_path(API_JAR, runtime_jar("mstensor-runtime"))
    options = f"-Dmstensor.cache={tmp_path}", "-Dmstensor.device=cpu", "-cp", programs
    done = run(java, *options, "Loaders", programs, jars, jars, env={})
    assert done.stdout.endswith("0 loaders are left\n0 tensors are left\n"), done.stderr


@pytest.mark.parametrize("java", JDKS, ids=lambda java: java.parents[1].name)
def test_the_jars_work_on_the_module_path(java, programs, tmp_path):
    modules = "-p", class_path(API_JAR, runtime_jar("mstensor-runtime")), "--add-modules", "com.mindspore"
    done = run(java, f"-Dmstensor.cache={tmp_path}", "-Dmstensor.device=gpu", *modules, "-cp", programs, "Hello")
    assert done.stdout == "[1, 2, 3] gpu []\n"


def test_the_java_tests_pass_on_what_the_full_runtime_keeps(junit, tmp_path):
    launcher, classes, modules = junit
    options = f"-Dmstensor.cache={tmp_path}", f"-Dmstensor.python.path={class_path(*modules)}"
    path = class_path(API_JAR, runtime_jar("mstensor-runtime-full"), launcher, classes)
    run(JAVA, *options, "-Dmstensor.device=gpu", "-cp", path, *JUNIT, classes, cwd=ROOT)


def test_scipy_is_added_as_the_docs_say(programs, tmp_path):
    wheels = "--python-version", PYTHON, "--only-binary=:all:", "scipy"
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", tmp_path / "packages", *wheels)
    source = "import scipy.stats\nanswer = lambda: scipy.stats.rankdata([5, 9, 2]).astype(int)"
    (tmp_path / "packages" / "mine.py").write_text(source)
    options = f"-Dmstensor.cache={tmp_path}", f"-Dmstensor.python.path={tmp_path / 'packages'}"
    path = class_path(API_JAR, runtime_jar("mstensor-runtime"), programs)
    assert run(JAVA, *options, "-cp", path, "Asker", "mine:answer", env={}).stdout == "[2, 3, 1]\n"


def test_gradle_resolves_the_dependency_and_spring_boot_nests_it(published, tmp_path):
    (tmp_path / "settings.gradle").write_text("rootProject.name = 'app'")
    (tmp_path / "build.gradle").write_text(GRADLE.replace("VERSION", f"{__version__}:{host().name}"))
    (tmp_path / "src/main/java").mkdir(parents=True)
    shutil.copy(CLASSIFY, tmp_path / "src/main/java")
    run(ROOT / "scripts" / "gradle", "--quiet", REPOSITORY, "--project-dir", tmp_path, "bootJar")
    java = JAVA, f"-Duser.home={tmp_path}", "-jar", tmp_path / "build" / "libs" / "app.jar"
    assert_lenet_runs(lambda *files: run(*java, *files, env={}), tmp_path)


@pytest.mark.parametrize("name", PLATFORMS)
def test_each_platform_gets_its_own_libraries(name, tmp_path):
    build("jars", "--platform", name)
    assert runtime_jar("mstensor-runtime", name).stat().st_size <= 40e6
    with zipfile.ZipFile(runtime_jar("mstensor-runtime", name)) as jar:
        jar.extractall(tmp_path)
    home = tmp_path / "META-INF" / "mstensor" / name / "mstensor-runtime"
    facts = dict(line.split("=") for line in (home / "runtime.properties").read_text().splitlines())
    magic, processor = HEADERS[name]
    for part, fact in ("python.zip", "libpython"), ("mstensor.zip", "jni_library"):
        library = zipfile.Path(home / part, facts[fact]).read_bytes()
        assert library.startswith(magic)
        assert processor in library[:512]


def test_the_service_runs_from_its_fat_jar(published, tmp_path):
    application = package_example("service", tmp_path) / "target" / "embeddings.jar"
    with embedding.service(f"-Dmstensor.cache={tmp_path}", "-jar", application, python="") as (_, port):
        embedding.assert_embeds(embedding.request(port, "/embed", b"tea"), *embedding.expected_embeddings(["tea"]))


def test_spark_runs_a_model_on_executors_that_have_no_python(published, tmp_path):
    project = package_example("spark", tmp_path)
    image, expected = lenet_case()
    np.save(tmp_path / "batch.npy", np.concatenate([image, 0 * image] * 4))
    # The executors' PATH has only what Spark's scripts need.
    (tmp_path / "bin").mkdir()
    for tool in "dirname", "chmod", "rm", "bash", "getconf":
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    env = {"PATH": str(tmp_path / "bin"), "JAVA_HOME": str(JAVA.parents[1]), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = run(project / "run", LENET / "model.ms", tmp_path / "batch.npy", cwd=tmp_path, env=env)
    driver, *rows = (line.split(" ", 2) for line in done.stdout.splitlines() if line.startswith(("driver", "executor")))
    assert len({process for _, process, _ in rows} - {driver[1]}) == 2
    outputs = np.array([json.loads(output) for *_, output in rows])
    np.testing.assert_allclose(outputs[::2], [expected] * 4, rtol=1e-4, atol=1e-6)
    assert not np.allclose(outputs[1], expected, atol=1e-4)
