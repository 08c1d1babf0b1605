"""Where the Java half of this installation lies.

Java runs this file as a script before it embeds Python, so it imports nothing of mstensor's and nothing slow.
"""

import importlib.util
import runpy
import sys
from pathlib import Path

_HERE = Path(__file__).absolute().parent
JAR = _HERE / "mstensor.jar"
JNI_LIBRARY = (
    _HERE
    / "_lib"
    / {"win32": "mstensor_jni.dll", "darwin": "libmstensor_jni.dylib"}.get(sys.platform, "libmstensor_jni.so")
)

_REINSTALL = "then reinstall mstensor with `pip install --force-reinstall --no-deps --no-cache-dir` and its source"
NO_JAR = f"this mstensor was built without a JDK, so it has no jar. Install JDK 11 or later, {_REINSTALL}"
NO_JNI_LIBRARY = (
    "this mstensor was built without a JDK or a C compiler, so plain `java` cannot start it. "
    f"Use `mstensor java`, or install both, {_REINSTALL}"
)
NO_LIBPYTHON = (
    "this Python has no shared library, so plain `java` cannot start it. "
    "Use `mstensor java`, or install the library (Debian's libpython3-dev, or conda-forge's libpython)"
)


def version_mismatch(jar_version: str, package_version: str) -> str | None:
    """Why this jar and this package cannot work together, if they cannot."""
    if jar_version == package_version:
        return None
    return f"expected the mstensor package {jar_version}, which is the jar's version, got {package_version}"


def libpython() -> str | None:
    """The path of this Python's shared library."""
    from find_libpython import find_libpython

    path: str | None = find_libpython()
    return path


def _report_to_java(jar_version: str) -> None:
    package_version = runpy.run_path(str(_HERE.parent / "_base" / "version.py"))["__version__"]
    if mismatch := version_mismatch(jar_version, package_version):
        sys.exit(mismatch)
    if not JNI_LIBRARY.exists():
        sys.exit(NO_JNI_LIBRARY)
    jpype = importlib.util.find_spec("jpype")
    if jpype is None or jpype.origin is None:
        sys.exit("it has no JPype1 package")
    facts = {
        "executable": sys.executable,
        "libpython": libpython() or sys.exit(NO_LIBPYTHON),
        "jni_library": JNI_LIBRARY,
        "jpype_jar": Path(jpype.origin).parent.parent / "org.jpype.jar",
    }
    for key, path in facts.items():
        print(f"\nmstensor:{key}={path}")


if __name__ == "__main__":
    _report_to_java(sys.argv[1])
