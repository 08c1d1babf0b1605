import os
import sys

import pytest
from runtimes import API_JAR, CLASSIFY, PROGRAMS, REPOSITORY, ROOT, build, class_path, fetch_jar, run


@pytest.fixture(scope="session")
def built():
    """What `make runtime` leaves."""
    build("jars")


@pytest.fixture(scope="session")
def published(built):
    """What `make publish` leaves, in the tests' own repository."""
    env = os.environ | {"MSTENSOR_PYTHON": sys.executable}
    run(ROOT / "scripts" / "gradle", "--quiet", REPOSITORY, "publishToMavenLocal", env=env)


@pytest.fixture(scope="session")
def programs(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    sources = [PROGRAMS / f"{name}.java" for name in ("Hello", "Loaders", "Tenant", "Asker", "Mapped")]
    run("javac", "--release", "11", "-cp", API_JAR, "-d", folder, CLASSIFY, *sources)
    return folder


@pytest.fixture(scope="session")
def junit(built, tmp_path_factory):
    """JUnit's console launcher, the compiled Java tests, and the folders of the Python that they call."""
    folder = tmp_path_factory.mktemp("junit")
    launcher = fetch_jar("org.junit.platform:junit-platform-console-standalone:1.14.1", folder)
    options = "--release", "11", "-encoding", "UTF-8", "-cp", class_path(API_JAR, launcher), "-d", folder / "classes"
    run("javac", *options, *(ROOT / "java" / "test").rglob("*.java"))
    (folder / "huggingface_hub.py").write_text("hf_hub_download = None")  # Imported, but only MiniLM's test calls it.
    return launcher, folder / "classes", (ROOT / "java" / "test", ROOT, folder)
