"""Runs the benchmarks that this machine can, and rewrites their sections of performance.md."""

import argparse
import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import (
    compiled,
    engine_models,
    fine_tuning,
    growth,
    kernels,
    model_files,
    networks,
    replay,
    report,
    rows,
    serving,
    starting,
    writes,
)
from benchmarks.measuring import Result, Row, measure, with_mean
from mstensor._backends.gpu import adapters

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference" / "performance.md"
JAVA_RESULTS = ROOT / "build" / "bench" / "java.json"
_PACKAGES = "numpy", "wgpu", "onnxruntime", "jpype1", "opencv-python-headless", "jax", "llvmlite", "tinygrad", "torch"


class Section(NamedTuple):
    """A marked table of the page. `lines` takes the pattern that chooses among its rows."""

    lines: Callable[[str], Iterable[Sequence[str]]]
    uses_adapter: bool = False
    header: Sequence[str] = report.HEADER


def _ratios(*parts: Callable[[str], Iterable[Result]], uses_adapter: bool = False) -> Section:
    return Section(lambda pattern: (report.cells(each) for part in parts for each in part(pattern)), uses_adapter)


def _timed(table: Callable[[], Iterable[Row]], mean: float | None = None) -> Callable[[str], Iterable[Result]]:
    """With `mean`, that is the target for the rows' geometric mean."""

    def results(pattern: str) -> Iterable[Result]:
        measured = (measure(row) for row in table() if re.search(pattern, row.work))
        return measured if mean is None else with_mean(measured, mean)

    return results


def _whole(table: Callable[[], Iterable[Any]]) -> Callable[[str], Iterable[Any]]:
    """For rows that cannot be chosen one by one."""
    return lambda pattern: () if pattern else table()


def _java() -> Iterator[Result]:
    for row in json.loads(JAVA_RESULTS.read_text(encoding="utf-8"))["rows"]:
        yield Result(row["work"], row["against"], row["target"], row["ours_seconds"], row["theirs_seconds"])


def _sections(has_card: bool) -> dict[str, Section]:
    on_adapter = [_timed(rows.hardware)] if has_card else [_timed(rows.software), _timed(rows.compiled_software, 0.7)]
    return {
        "cpu": _ratios(_timed(rows.cpu)),
        "compiled": _ratios(_timed(compiled.against_jax, 0.6), compiled.swept, _timed(compiled.others)),
        "writes": _ratios(_timed(writes.rows), _whole(writes.memory)),
        "networks": _ratios(
            _timed(kernels.rows),
            _whole(kernels.memory),
            _timed(partial(networks.rows, has_card)),
            _whole(replay.results),
            uses_adapter=True,
        ),
        "gpu": _ratios(*on_adapter),
        "models": _ratios(lambda pattern: engine_models.results(pattern, has_card), uses_adapter=True),
        "training": _ratios(_timed(fine_tuning.rows), _whole(fine_tuning.memory)),
        "files": Section(model_files.table),
        "java": _ratios(_whole(_java), uses_adapter=True),
        "serving": _ratios(_timed(serving.rows)),
        "starting": _ratios(_timed(starting.rows)),
        "growth": Section(_whole(growth.table), uses_adapter=True, header=growth.HEADER),
    }


def main() -> None:
    has_card, adapter = adapters.has_hardware(), adapters.summary(adapters.best())
    sections = _sections(has_card)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)} (default: all)")
    parser.add_argument("--rows", default="", help="measure only the rows that match this pattern, and write nothing")
    arguments = parser.parse_args()
    if unknown := [each for each in arguments.sections if each not in sections]:
        parser.error(f"expected sections among {', '.join(sections)}, got {', '.join(unknown)}")
    for name in arguments.sections or sections:
        section, lines = sections[name], []
        for line in section.lines(arguments.rows):
            print(" | ".join(line), flush=True)
            lines.append(line)
        if not arguments.rows:
            setting = f"Adapter: {adapter}. {_machine()}" if section.uses_adapter else _machine()
            # Each adapter has a table of its own there.
            mark, title = ("hardware" if has_card else "software", adapter) if name == "gpu" else (name, "")
            report.update(PAGE, mark, title, f"{setting}\n\n{report.markdown(section.header, lines)}")


def _machine() -> str:
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    hardware = f"{os.cpu_count()} cores of {_processor()}, {platform.system()}"
    return f"{hardware}. Python {platform.python_version()}, {versions}."


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return found[1] if found else platform.machine()


if __name__ == "__main__":
    main()
