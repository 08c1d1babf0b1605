"""Writes the files that derive from the tables and from the bridge. With --check, shows how they are stale."""

import argparse
import difflib
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))


def generated_files() -> Iterator[tuple[str, str]]:
    """Each file's path and text. The package itself is imported only after its types are written."""
    from tools import type_files

    yield from type_files.files()

    from tools import java_ops, java_wire, python_ops

    yield from python_ops.files()
    yield from java_ops.files()
    yield from java_wire.files()


def main() -> int:
    """Write or check every generated file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a file is stale")
    check = parser.parse_args().check
    stale = False
    for name, text in generated_files():
        path = ROOT / name
        current = path.read_text(encoding="utf-8") if path.exists() else ""
        if current == text:
            continue
        if check:
            stale = True
            print(f"{name} is stale: run `python tools/generate.py`")
            sys.stdout.writelines(difflib.unified_diff(current.splitlines(True), text.splitlines(True), name, name))
        else:
            path.write_text(text, encoding="utf-8", newline="\n")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
