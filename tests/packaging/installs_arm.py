"""For `make installs`: the Linux aarch64 runtime under QEMU. Needs Debian and its qemu-user-static."""

import os
import shutil

import pytest
from runtimes import API_JAR, EVERY_EXTRA, assert_lenet_runs, build, class_path, run, runtime_jar

PLATFORM = "linux-aarch64"
# All that the docs say a machine needs.
PACKAGES = "openjdk-17-jre-headless", "libc6", "libgcc-s1", "libstdc++6", "zlib1g"
NEOVERSE_N1 = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\nCPU revision\t: 1\n"


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """Debian's packages for Arm, unpacked into a folder. The machine's own apt is left as it is."""
    folder = tmp_path_factory.mktemp("arm")
    (folder / "lists" / "partial").mkdir(parents=True)
    settings = "APT::Architecture=arm64", "APT::Architectures=arm64", f"Dir::State={folder}", f"Dir::Cache={folder}"
    apt = "apt-get", *(f"-o{setting}" for setting in (*settings, "Dir::State::status=/dev/null"))
    run(*apt, "update")
    run(*apt, "download", *PACKAGES, cwd=folder)
    root = folder / "root"
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, root)
    for link in [path for path in root.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
        target = root / link.readlink().relative_to("/")
        link.unlink()
        link.symlink_to(target)
    # QEMU would show the host's own, on which ONNX Runtime crashes.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor\t: {at}\n{NEOVERSE_N1}\n" for at in range(os.cpu_count())))
    return root


@pytest.fixture(scope="module")
def java(system, programs):
    qemu = shutil.which("qemu-aarch64-static")
    assert qemu, "Install QEMU (apt-get install qemu-user-static)."
    build("jars", "--platform", PLATFORM)
    program = qemu, "-cpu", "neoverse-n1", "-L", system, system / "usr/lib/jvm/java-17-openjdk-arm64/bin/java"
    path = class_path(API_JAR, runtime_jar("mstensor-runtime-full", PLATFORM), programs)
    options = "-XX:TieredStopAtLevel=1", f"-Dmstensor.cache={system.parent / 'cache'}", "-cp", path
    return lambda *arguments: run(*program, *options, *arguments, env={})


def test_a_lite_model_runs(java, tmp_path):
    assert_lenet_runs(lambda *files: java("Classify", *files), tmp_path)


def test_every_extra_works(java):
    assert java(f"-Dmstensor.python.path={EVERY_EXTRA.parent}", "Asker", "every_extra:check").stdout == "[4]\n"
