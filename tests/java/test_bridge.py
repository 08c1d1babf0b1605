"""What the JUnit tests cannot see from inside one JVM."""

import re
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "java" / "src" / "com" / "mindspore"


def test_a_buffer_of_the_other_order_is_warned_of_once(run_java):
    done = run_java("ByteOrders")
    assert done.stdout == "1.0\n", done.stderr
    before, after = done.stderr.split("so far so good")
    assert (before.count("nativeOrder"), after.count("nativeOrder")) == (0, 1)


def test_counters_see_the_tensors_that_java_keeps_or_frees_later(run_java):
    done = run_java("Counters")
    assert done.stdout == "1/1.0 2/2.0 1/1.0 0/0.0 0/0.0 \n" * 3, done.stderr


def test_the_bridge_imports_nothing_that_imports_it():
    imports = {
        ".".join(path.relative_to(SOURCES).with_suffix("").parts): set(
            re.findall(r"^import com\.mindspore\.([\w.]+);", path.read_text("utf-8"), re.MULTILINE)
        )
        for path in SOURCES.rglob("*.java")
    }
    from_the_api = {each for name, names in imports.items() if name.startswith("internal.") for each in names}
    exceptions = {name for name in imports if name.endswith("Exception")}
    assert {each for each in from_the_api if not each.startswith("internal.")} <= exceptions
    assert [name for name in exceptions if imports[name]] == []
