"""Runs the benchmarks that this machine can, and rewrites their sections of docs/performance.md."""

import argparse
import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from itertools import chain
from pathlib import Path

from benchmarks import (
    compiled,
    engine_models,
    fine_tuning,
    growth,
    kernels,
    model_files,
    networks,
    report,
    rows,
    serving,
    starting,
    writes,
)
from benchmarks.measuring import Result, Row, measure, with_mean
from mstensor._backends.gpu import adapters

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "performance.md"
JAVA_RESULTS = ROOT / "build" / "bench" / "java.json"
_PACKAGES = "numpy", "wgpu", "onnxruntime", "jpype1", "opencv-python-headless", "jax", "llvmlite", "tinygrad", "torch"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        help="any of cpu, compiled, writes, networks, gpu, models, training, files, java, serving, starting and "
        "growth (default: all)",
    )
    parser.add_argument("--rows", help="measure only the rows that match this pattern, and write nothing")
    arguments = parser.parse_args()
    wanted = arguments.sections or [
        "cpu",
        "compiled",
        "writes",
        "networks",
        "gpu",
        "models",
        "training",
        "files",
        "java",
        "serving",
        "starting",
        "growth",
    ]
    adapter = adapters.best()
    on_adapter = f"Adapter: {adapters.summary(adapter)}."

    def publish(
        section: str, setting: str, header: Sequence[str], table: Iterable[Sequence[str]], on: str = ""
    ) -> None:
        lines = []
        for line in table:
            print(" | ".join(line), flush=True)
            lines.append(line)
        if not arguments.rows:
            report.update(PAGE, section, on, f"{setting}\n\n{report.markdown(header, lines)}")

    def chosen(table: Iterable[Row]) -> list[Row]:
        return [row for row in table if re.search(arguments.rows or "", row.work)]

    def compare(section: str, on: str = "") -> None:
        results: Iterable[Result] = map(measure, chosen(getattr(rows, section)()))
        if section == "software":
            results = chain(results, with_mean(map(measure, chosen(rows.compiled_software())), 0.7))
        publish(section, _machine(), report.HEADER, map(report.cells, results), on)

    if "cpu" in wanted:
        compare("cpu")
    if "compiled" in wanted:
        measured = chain(
            with_mean(map(measure, chosen(compiled.against_jax())), 0.6),
            compiled.swept(arguments.rows or ""),
            map(measure, chosen(compiled.others())),
        )
        publish("compiled", _machine(), report.HEADER, map(report.cells, measured))
    if "writes" in wanted:
        written = chain(map(measure, chosen(writes.rows())), [] if arguments.rows else writes.memory())
        publish("writes", _machine(), report.HEADER, map(report.cells, written))
    if "networks" in wanted:
        timed = map(measure, chosen([*kernels.rows(), *networks.rows(adapters.has_hardware())]))
        publish("networks", f"{on_adapter} {_machine()}", report.HEADER, map(report.cells, timed))
    if "gpu" in wanted:
        compare("hardware" if adapters.has_hardware() else "software", adapters.summary(adapter))
    if "models" in wanted:
        on_engine = engine_models.results(arguments.rows or "", adapters.has_hardware())
        publish("models", f"{on_adapter} {_machine()}", report.HEADER, map(report.cells, on_engine))
    if "training" in wanted:
        tuned = chain(map(measure, chosen(fine_tuning.rows())), [] if arguments.rows else fine_tuning.memory())
        publish("training", _machine(), report.HEADER, map(report.cells, tuned))
    if "files" in wanted:
        publish("files", _machine(), report.HEADER, model_files.table(arguments.rows or ""))
    if "java" in wanted and not arguments.rows:
        java = json.loads(JAVA_RESULTS.read_text(encoding="utf-8"))
        results = [
            Result(row["work"], row["against"], row["target"], row["ours_seconds"], row["theirs_seconds"])
            for row in java["rows"]
        ]
        publish("java", f"{java['jvm']}. {on_adapter} {_machine()}", report.HEADER, map(report.cells, results))
    if "serving" in wanted:
        publish("serving", _machine(), report.HEADER, map(report.cells, map(measure, chosen(serving.rows()))))
    if "starting" in wanted:
        publish("starting", _machine(), report.HEADER, map(report.cells, map(measure, chosen(starting.rows()))))
    if "growth" in wanted and not arguments.rows:
        publish("growth", on_adapter, growth.HEADER, growth.table())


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
