"""Run a Java program inside this Python's process, for Pythons that `java` cannot embed."""

import argparse
import os
import re
import zipfile
from collections.abc import Iterable
from typing import Any, NamedTuple

from mstensor._base.errors import FileError, InvalidValueError
from mstensor.java._interop import connect, start_jvm

_CLASSPATH_OPTIONS = ("-cp", "-classpath", "--class-path")
# `java` takes these with a space, and the JVM itself only with an equals sign.
_OPTIONS_WITH_VALUE = (
    "--add-exports",
    "--add-modules",
    "--add-opens",
    "--add-reads",
    "--enable-native-access",
    "--module-path",
)
_USAGE = "mstensor java [JVM_OPTION...] [-cp PATH] (MAIN_CLASS | -jar FILE) [ARGUMENT...]"


class _Program(NamedTuple):
    options: list[str]
    classpath: str
    main_class: str
    arguments: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Take the rest of the line as it is: its options are Java's."""
    parser.prefix_chars = "\0"
    parser.usage = _USAGE
    parser.add_argument("arguments", nargs=argparse.REMAINDER)


def run(args: argparse.Namespace) -> int:
    """Hand the process over to Java, which ends it."""
    if args.arguments in (["-h"], ["--help"]):
        print(f"usage: {_USAGE}\n\n{__doc__}")
        return 0
    program = _parse(args.arguments)

    import jpype

    from mstensor.java._embedded import behave_as_guest

    opens = "--add-opens=java.base/java.lang=ALL-UNNAMED"
    try:
        start_jvm(program.classpath.split(os.pathsep), [opens, *program.options])
    except RuntimeError as error:
        raise InvalidValueError(f"the JVM did not start with the options {program.options}") from error
    # JPype's shutdown hook would interrupt the program's own hooks, and then refuse their calls.
    hooks = jpype.JClass("java.lang.ApplicationShutdownHooks").class_.getDeclaredField("hooks")
    hooks.setAccessible(True)
    jpype.JClass("java.lang.Runtime").getRuntime().removeShutdownHook(_newest(hooks.get(None).keySet()))
    engine = connect()
    behave_as_guest(engine)
    engine.java_class("internal.Launcher").run(program.main_class, program.arguments)
    return 0


def _newest(threads: Iterable[Any]) -> Any:
    """Any other hook belongs to a Java agent, and so was made before JPype's."""
    return max(threads, key=lambda thread: thread.getId())


def _parse(line: list[str]) -> _Program:
    options = []
    classpath = os.environ.get("CLASSPATH", ".")
    words = iter(line)

    def value_of(option: str) -> str:
        value = next(words, None)
        if value is None:
            raise InvalidValueError(f"expected a value after {option}, got none")
        return value

    for word in words:
        if word in _CLASSPATH_OPTIONS:
            classpath = value_of(word)
        elif word.startswith("--class-path="):
            classpath = word.partition("=")[2]
        elif word in _OPTIONS_WITH_VALUE:
            options.append(f"{word}={value_of(word)}")
        elif word == "-jar":
            jar = value_of(word)
            return _Program(options, jar, _main_class(jar), list(words))
        elif word.startswith("-"):
            options.append(word)
        else:
            return _Program(options, classpath, word, list(words))
    raise InvalidValueError(f"expected a main class, got none. Usage: {_USAGE}")


def _main_class(jar: str) -> str:
    try:
        with zipfile.ZipFile(jar) as archive:
            manifest = archive.read("META-INF/MANIFEST.MF").decode()
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise FileError(f"expected a jar with a manifest at {jar}: {error}") from None
    # A manifest wraps long lines, and starts each continuation with a space.
    found = re.search(r"^Main-Class: *(\S+)", re.sub(r"\r?\n ", "", manifest), re.MULTILINE)
    if found is None:
        raise InvalidValueError(f"expected a Main-Class in the manifest of {jar}, got none")
    return found[1]
